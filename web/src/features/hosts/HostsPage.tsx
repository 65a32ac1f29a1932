import { Link } from "wouter";
import { api, LIVE } from "@/api/client";
import type { HostView } from "@/api/schema";
import { Datasets } from "@/features/imports/Datasets";
import { ImportButton } from "@/features/imports/ImportButton";
import { overviewLink } from "@/features/overview/params";
import { text } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { Page } from "@/ui/Page";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { HostState, Integrity, Kernel, lagOf, Loss, Rules } from "./HostHealth";
import { NoHosts } from "./NoHosts";

const FILTER = { q: text };

function Row({ host, now }: { host: HostView; now: number }) {
  return (
    <tr>
      <td>
        <Link href={overviewLink({ host: host.name })}>
          <Text className="strong bounded">{host.name}</Text>
        </Link>{" "}
        <Text className="muted bounded">{host.site}</Text>
      </td>
      <td>
        <HostState host={host} now={now} />
      </td>
      <td className="muted">
        <Time value={host.first_seen} />
      </td>
      <td>
        <Time value={host.last_seen} />
      </td>
      <td className="nowrap">{lagOf(host) ?? <span className="muted">–</span>}</td>
      <td>
        <Loss host={host} />
      </td>
      <td>
        <Integrity host={host} />
      </td>
      <td>
        <Rules host={host} />
      </td>
      <td>
        <Text className="bounded">{`${host.source} ${host.version}`}</Text>
      </td>
      <td>
        <Kernel host={host} />
      </td>
    </tr>
  );
}

export function HostsPage() {
  const [{ q = "" }, set] = useUrlState(FILTER);
  const query = api.useQuery("get", "/api/v1/hosts", {}, LIVE);
  const wanted = (host: HostView) =>
    [host.name, host.site, host.version, host.kernel, host.rules?.version, ...(host.groups ?? [])]
      .join(" ")
      .toLowerCase()
      .includes(q.toLowerCase());
  return (
    <Page
      title="Hosts"
      lead="What has been recorded, and how complete the record is."
      actions={
        <>
          <input
            type="search"
            aria-label="Filter hosts"
            placeholder="Filter"
            value={q}
            onChange={({ target }) => set({ q: target.value })}
          />
          {Boolean(query.data?.hosts.length) && <ImportButton />}
        </>
      }
    >
      <Loaded query={query}>
        {({ hosts }) =>
          hosts.length ? (
            <Table
              label="Hosts"
              columns={[
                "Host",
                "State",
                "First seen",
                "Last seen",
                "Lag",
                "Loss",
                "Integrity",
                "Rules",
                "Source",
                "Kernel",
              ]}
            >
              {hosts.filter(wanted).map((host) => (
                <Row key={host.id} host={host} now={query.dataUpdatedAt} />
              ))}
            </Table>
          ) : (
            <NoHosts />
          )
        }
      </Loaded>
      <Datasets />
    </Page>
  );
}
