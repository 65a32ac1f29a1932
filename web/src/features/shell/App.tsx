import { Compass } from "lucide-react";
import { useLayoutEffect } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { AdminPage } from "@/features/admin/AdminPage";
import { AlertPage } from "@/features/alerts/AlertPage";
import { AlertsPage } from "@/features/alerts/AlertsPage";
import { CasePage } from "@/features/cases/CasePage";
import { CasesPage } from "@/features/cases/CasesPage";
import { EvidencePage } from "@/features/cases/EvidencePage";
import { HostsPage } from "@/features/hosts/HostsPage";
import { Importer } from "@/features/imports/Importer";
import { IncidentPage } from "@/features/incidents/IncidentPage";
import { IncidentsPage } from "@/features/incidents/IncidentsPage";
import { SearchPage } from "@/features/search/SearchPage";
import { SignedIn } from "@/features/session/SignedIn";
import { TracePage } from "@/features/trace/TracePage";
import { useTheme } from "@/lib/preferences";
import { Empty } from "@/ui/states";
import { Toaster } from "@/ui/toast";
import { ErrorBoundary } from "./ErrorBoundary";
import "./shell.css";
import { TopBar } from "./TopBar";

function Pages() {
  const [path] = useLocation();
  return (
    <ErrorBoundary key={path}>
      <Switch>
        <Route path="/" component={SearchPage} />
        <Route path="/trace" component={TracePage} />
        <Route path="/incidents" component={IncidentsPage} />
        <Route path="/incidents/:id" component={IncidentPage} />
        <Route path="/alerts" component={AlertsPage} />
        <Route path="/alerts/:id" component={AlertPage} />
        <Route path="/cases" component={CasesPage} />
        <Route path="/cases/:id" component={CasePage} />
        <Route path="/cases/:id/evidence/:evidence" component={EvidencePage} />
        <Route path="/hosts" component={HostsPage} />
        <Route path="/admin/:part?" component={AdminPage} />
        <Route>
          <Empty icon={Compass} title="There is no such page">
            <Link href="/" className="button">
              Go to the start
            </Link>
          </Empty>
        </Route>
      </Switch>
    </ErrorBoundary>
  );
}

export function App() {
  const [theme] = useTheme();
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return (
    <div className="shell">
      <SignedIn>
        <TopBar />
        <Importer>
          <main>
            <Pages />
          </main>
        </Importer>
      </SignedIn>
      <Toaster />
    </div>
  );
}
