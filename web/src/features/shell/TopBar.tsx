import { Keyboard, Moon, Search, Sun } from "lucide-react";
import { useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { searchLink } from "@/features/search/params";
import { Account } from "@/features/session/Account";
import { useCan } from "@/features/session/session";
import { useTheme, useZone } from "@/lib/preferences";
import { Form } from "@/ui/form";
import { IconButton } from "@/ui/IconButton";
import logo from "@/ui/logo.svg";
import { SegmentedControl } from "@/ui/Tabs";
import { Help } from "./Help";
import { useShortcut } from "./shortcuts";

function Section({ href, owns, children }: { href: string; owns: RegExp; children: string }) {
  const [path] = useLocation();
  return (
    <Link href={href} aria-current={owns.test(path) ? "page" : undefined}>
      {children}
    </Link>
  );
}

function QuickSearch() {
  const input = useRef<HTMLInputElement>(null);
  const [, navigate] = useLocation();
  useShortcut("search", () => input.current?.select());
  return (
    <Form
      role="search"
      aria-label="Quick search"
      className="quick-search"
      onSubmit={(field, form) => {
        navigate(searchLink(field("q")));
        form.reset();
        input.current?.blur();
      }}
    >
      <Search />
      <input
        ref={input}
        name="q"
        aria-label="Quick search"
        placeholder="Path, address, hash, user or case"
        autoComplete="off"
        spellCheck={false}
      />
      <kbd>/</kbd>
    </Form>
  );
}

export function TopBar() {
  const [theme, setTheme] = useTheme();
  const [zone, setZone] = useZone();
  const [help, setHelp] = useState(false);

  const other = theme === "dark" ? "light" : "dark";
  useShortcut("help", () => setHelp(true));
  return (
    <header className="top-bar">
      <Link href="/" className="brand">
        <img src={logo} alt="" />
        Backtrail
      </Link>
      <nav aria-label="Sections">
        <Section href="/" owns={/^\/(trace)?$/}>
          Overview
        </Section>
        <Section href="/incidents" owns={/^\/incidents/}>
          Incidents
        </Section>
        <Section href="/alerts" owns={/^\/alerts/}>
          Alerts
        </Section>
        <Section href="/cases" owns={/^\/cases/}>
          Cases
        </Section>
        <Section href="/hosts" owns={/^\/hosts/}>
          Hosts
        </Section>
        {useCan("admin") && (
          <Section href="/admin" owns={/^\/admin/}>
            Admin
          </Section>
        )}
      </nav>
      <QuickSearch />
      <SegmentedControl label="Time zone" options={{ utc: "UTC", local: "Local" }} value={zone} onChange={setZone} />
      <IconButton
        icon={theme === "dark" ? Sun : Moon}
        label={`Use the ${other} theme`}
        onClick={() => setTheme(other)}
      />
      <IconButton icon={Keyboard} label="Keyboard shortcuts" shortcut="?" onClick={() => setHelp(true)} />
      <Account />
      {help && <Help onClose={() => setHelp(false)} />}
    </header>
  );
}
