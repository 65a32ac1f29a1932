import { keepPreviousData } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, SLOWLY_LIVE } from "@/api/client";
import type { Overview as OverviewView, OverviewRow } from "@/api/schema";
import { HostCard } from "@/features/hosts/HostCard";
import { NoHosts } from "@/features/hosts/NoHosts";
import { IncidentTable } from "@/features/incidents/IncidentTable";
import { traceLink } from "@/features/trace/params";
import { useZone } from "@/lib/preferences";
import { visible } from "@/lib/text";
import { formatTime, parseTime } from "@/lib/time";
import { useUrlState } from "@/lib/useUrlState";
import { Section, WindowTitle } from "@/ui/Page";
import { Loaded } from "@/ui/states";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { Activity } from "./Activity";
import { Commands } from "./Commands";
import "./overview.css";
import { overviewLink, SCOPE, type Scope } from "./params";
import { RowList } from "./RowList";

const LISTS = {
  logins: "Logins",
  failures: "Failed logins",
  refusals: "Refused attempts",
  privilege_changes: "Privilege changes",
  new_executables: "New executables",
  startup_files: "Changed start-up files",
  peers: "Outside peers",
  rare_programs: "Rare programs",
  rare_pairs: "Rare parents and children",
  hosts: "Hosts",
  users: "Users",
  sessions: "Sessions",
} as const;

type ListName = keyof typeof LISTS;

const [FIRST_ROWS, MOST_ROWS] = [6, 1000];

/** Returns where a row leads: a host, user or session to its own overview, and any other to a trace. */
function linkOf(list: ListName, { title, selector, direction }: OverviewRow, scope: Scope): string {
  if (list === "hosts") return overviewLink({ ...scope, host: title });
  if (list === "users") return overviewLink({ ...scope, user: title });
  if (list === "sessions") return overviewLink({ session: selector });
  return traceLink({ select: selector, direction });
}

function titleOf({ host, user, session }: Scope, overview: OverviewView | undefined): string {
  const first = overview?.commands?.[0];
  if (session) return first ? `Session ${first.session ?? ""} on ${first.host}` : "Session";
  if (user) return host ? `User ${user} on ${host}` : `User ${user}`;
  return host ? `Host ${host}` : "Overview";
}

function Limits({ scope, set }: { scope: Scope; set: (changes: Partial<Scope>) => void }) {
  const [zone] = useZone();
  return (Object.keys(SCOPE) as (keyof Scope)[]).map((name) => {
    const value = scope[name];
    if (!value || name === "session") return null;
    const words = `${name} ${parseTime(value, "utc") ? formatTime(value, zone) : value}`;
    return (
      <button
        key={name}
        className="chip"
        aria-label={visible(`Remove the limit: ${words}`)}
        onClick={() => set({ [name]: undefined })}
      >
        <Text className="clip">{words}</Text> <X />
      </button>
    );
  });
}

function Lists({
  overview,
  scope,
  limit,
  askForMore,
}: {
  overview: OverviewView;
  scope: Scope;
  limit: number;
  askForMore: (rows: number) => void;
}) {
  const [wanted, setWanted] = useState<Partial<Record<ListName, number>>>({});
  const names = Object.keys(LISTS) as ListName[];
  const empty = names.filter((name) => !overview[name].length).map((name) => LISTS[name].toLowerCase());
  return (
    <>
      <div className="overview-lists">
        {scope.host && !scope.user && <HostCard name={scope.host} />}
        {names.map((name) => {
          const [rows, count] = [overview[name], wanted[name] ?? FIRST_ROWS];
          const hasMore = count < MOST_ROWS && (rows.length > count || overview.more.includes(name));
          const more = () => {
            const next = Math.min(count * 4, MOST_ROWS);
            setWanted({ ...wanted, [name]: next });
            askForMore(Math.max(limit, next));
          };
          return (
            rows.length > 0 && (
              <RowList
                key={name}
                title={LISTS[name]}
                rows={rows.slice(0, count)}
                linkTo={(row) => linkOf(name, row, scope)}
                more={hasMore ? more : undefined}
              />
            )
          );
        })}
      </div>
      {empty.length > 0 && <p className="muted">The record holds no {empty.join(", no ")}.</p>}
    </>
  );
}

/** Shows where to start: for the whole fleet, or for the host, user or session that the address names. */
export function Overview() {
  const [scope, set] = useUrlState(SCOPE, { undoable: true });
  const [limit, setLimit] = useState(FIRST_ROWS);
  const query = api.useQuery(
    "get",
    "/api/v1/overview",
    { params: { query: { ...scope, limit } } },
    { ...SLOWLY_LIVE, placeholderData: keepPreviousData },
  );
  const title = titleOf(scope, query.data);
  const { first, last } = query.data ?? {};
  const isWhole = !Object.values(scope).some(Boolean);
  return (
    <>
      <WindowTitle>{visible(title)}</WindowTitle>
      <div className="row wrap">
        <h1>
          <Text>{title}</Text>
        </h1>
        <Limits scope={scope} set={set} />
        <span className="grow" />
        {first && last && (
          <span className="muted">
            <Time value={first} /> to <Time value={last} />
          </span>
        )}
      </div>
      <Loaded query={query}>
        {(overview) =>
          isWhole && !overview.first ? (
            <NoHosts />
          ) : (
            <>
              <Section title="Incidents" actions={<Link href="/incidents">All incidents</Link>}>
                <IncidentTable incidents={overview.incidents.slice(0, FIRST_ROWS)} empty="No open incident." />
              </Section>
              {overview.commands && <Commands commands={overview.commands} />}
              <Activity activity={overview.activity} narrow={set} />
              <Lists overview={overview} scope={scope} limit={limit} askForMore={setLimit} />
            </>
          )
        }
      </Loaded>
    </>
  );
}
