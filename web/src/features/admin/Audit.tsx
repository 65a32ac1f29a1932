import { keepPreviousData } from "@tanstack/react-query";
import { api, PAGED } from "@/api/client";
import { text } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { Badge } from "@/ui/Badge";
import { Filter } from "@/ui/Filter";
import { Loaded } from "@/ui/states";
import { LoadMore, Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { ValueSelect } from "@/ui/ValueSelect";

const FILTERS = { q: text, actor: text, action: text };

export function Audit() {
  const [filters, set] = useUrlState(FILTERS);
  const query = api.useInfiniteQuery(
    "get",
    "/api/v1/audit",
    { params: { query: filters } },
    { ...PAGED, placeholderData: keepPreviousData },
  );
  const offered = api.useQuery("get", "/api/v1/audit/filters").data;
  return (
    <>
      <div className="row wrap">
        <p className="muted grow">Reads, exports, changes and refusals, newest first.</p>
        <Filter label="Action, address or path" value={filters.q} onChange={(q) => set({ q })} />
        <ValueSelect label="User" values={offered?.actors} value={filters.actor} onChange={(actor) => set({ actor })} />
        <ValueSelect
          label="Action"
          values={offered?.actions}
          value={filters.action}
          onChange={(action) => set({ action })}
        />
      </div>
      <Loaded query={query}>
        {({ pages }) => (
          <Table
            label="Audit trail"
            columns={["Time", "Who", "From", "Action", "On"]}
            empty="No entry fits these filters."
          >
            {pages
              .flatMap((page) => page.entries)
              .map(({ id, time, actor, address, action, target, allowed, failure }) => (
                <tr key={id}>
                  <td className="muted">
                    <Time value={time} />
                  </td>
                  <td className="nowrap">
                    <Text className="strong">{actor}</Text>
                  </td>
                  <td className="muted">
                    <Text>{address}</Text>
                  </td>
                  <td className="nowrap">
                    <code>{action}</code> {!allowed && <Badge tone="danger">Refused</Badge>}
                    {failure && <Badge tone="warning">Failed with {failure}</Badge>}
                  </td>
                  <td className="main">
                    <Text className="mono muted prose">{target}</Text>
                  </td>
                </tr>
              ))}
          </Table>
        )}
      </Loaded>
      <LoadMore query={query} />
    </>
  );
}
