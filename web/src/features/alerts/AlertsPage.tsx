import { keepPreviousData } from "@tanstack/react-query";
import { BellOff } from "lucide-react";
import { Link } from "wouter";
import { api, LIVE, PAGED } from "@/api/client";
import { writeParams } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { Page } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/states";
import { LoadMore } from "@/ui/Table";
import { FilterBar } from "./FilterBar";
import { FILTERS, queryOf } from "./filters";
import { Queue } from "./Queue";

export function AlertsPage() {
  const [filters, set] = useUrlState(FILTERS);
  const query = api.useInfiniteQuery(
    "get",
    "/api/v1/alerts",
    { params: { query: { ...queryOf(filters), count_all: false } } },
    { ...PAGED, ...LIVE, placeholderData: keepPreviousData },
  );
  return (
    <Page title="Alerts" lead="What the sensors reported, each matched to the process, file or connection behind it.">
      <FilterBar filters={filters} set={set} />
      <Loaded query={query}>
        {({ pages }) =>
          pages[0]?.total ? (
            <Queue
              alerts={pages.flatMap((page) => page.alerts)}
              total={pages[0].total}
              isTotalPartial={Boolean(pages[0].total_is_partial)}
              filters={query.isPlaceholderData ? undefined : filters}
            />
          ) : writeParams(FILTERS, filters) ? (
            <Empty icon={BellOff} title="No alert fits these filters">
              <Link className="button" href="/alerts">
                Clear the filters
              </Link>
            </Empty>
          ) : (
            <Empty icon={BellOff} title="No open alerts">
              <p>
                Falco, Suricata, Zeek and Wazuh can post to <code>/api/v1/alerts</code> as they are. Their alerts appear
                here as they arrive.
              </p>
            </Empty>
          )
        }
      </Loaded>
      <LoadMore query={query} />
    </Page>
  );
}
