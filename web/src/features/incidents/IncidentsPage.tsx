import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api, LIVE } from "@/api/client";
import { choice, text } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { Page } from "@/ui/Page";
import { Loaded } from "@/ui/states";
import { SegmentedControl } from "@/ui/Tabs";
import { ValueSelect } from "@/ui/ValueSelect";
import { IncidentTable } from "./IncidentTable";
import { Suppressions } from "./Suppressions";

const FILTERS = { status: choice("open", "closed", "all"), host: text };
const OPEN = ["new", "investigating"] as const;
const STATUSES = { open: OPEN, closed: ["closed"], all: [...OPEN, "closed"] } as const;
const [PAGE, MOST] = [50, 1000];

export function IncidentsPage() {
  const [{ status, host }, set] = useUrlState(FILTERS);
  const [limit, setLimit] = useState(PAGE);
  const hosts = api.useQuery("get", "/api/v1/hosts").data?.hosts;
  const query = api.useQuery(
    "get",
    "/api/v1/incidents",
    { params: { query: { status: [...STATUSES[status]], host, limit } } },
    { ...LIVE, placeholderData: keepPreviousData },
  );
  return (
    <Page title="Incidents" lead="Detections and alerts that are causally connected, the gravest first.">
      <div className="row wrap">
        <SegmentedControl
          label="Status"
          options={{ open: "Open", closed: "Closed", all: "All" }}
          value={status}
          onChange={(status) => set({ status })}
        />
        <ValueSelect
          label="Host"
          values={hosts?.map(({ name }) => name)}
          value={host}
          onChange={(host) => set({ host })}
        />
      </div>
      <Loaded query={query}>
        {({ incidents, total }) => (
          <>
            <IncidentTable incidents={incidents} empty="No incident fits these filters." />
            {limit < Math.min(total, MOST) && (
              <button className="button" onClick={() => setLimit(limit + PAGE)}>
                Show more
              </button>
            )}
          </>
        )}
      </Loaded>
      <Suppressions />
    </Page>
  );
}
