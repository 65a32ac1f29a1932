import { X } from "lucide-react";
import { api, SLOWLY_LIVE } from "@/api/client";
import { usePeople } from "@/features/session/OwnerSelect";
import { Filter } from "@/ui/Filter";
import { Select } from "@/ui/Select";
import { SegmentedControl } from "@/ui/Tabs";
import { ValueSelect } from "@/ui/ValueSelect";
import { QUALITIES } from "./badges";
import type { Filters } from "./filters";

const STATUSES = { open: "Open", new: "New", investigating: "Investigating", closed: "Closed", all: "All" };

export function FilterBar({ filters, set }: { filters: Filters; set: (changes: Partial<Filters>) => void }) {
  const offered = api.useQuery("get", "/api/v1/alerts/filters", {}, SLOWLY_LIVE).data;
  return (
    <div className="row wrap alert-filters">
      <SegmentedControl
        label="Status"
        options={STATUSES}
        value={filters.status}
        onChange={(status) => set({ status })}
      />
      {filters.storm && (
        <button className="chip" onClick={() => set({ storm: undefined })}>
          One storm <X />
        </button>
      )}
      <Filter label="Rule, message, address or path" value={filters.q} onChange={(q) => set({ q })} />
      <ValueSelect label="Host" values={offered?.hosts} value={filters.host} onChange={(host) => set({ host })} />
      <ValueSelect
        label="Sensor"
        values={offered?.sensors}
        value={filters.sensor}
        onChange={(sensor) => set({ sensor })}
      />
      <Select
        aria-label="Severity"
        options={[
          ["any", "Any severity"],
          "critical",
          ["high", "High or worse"],
          ["medium", "Medium or worse"],
          ["low", "Low or worse"],
        ]}
        value={filters.severity}
        onChange={(severity) => set({ severity })}
      />
      <Select
        aria-label="Match"
        options={[["any", "Any match"], ...QUALITIES]}
        value={filters.quality}
        onChange={(quality) => set({ quality })}
      />
      <Select
        aria-label="Owner"
        options={[["", "Any owner"], ["-", "Nobody"], ...usePeople(filters.owner === "-" ? null : filters.owner)]}
        value={filters.owner ?? ""}
        onChange={(owner) => set({ owner })}
      />
    </div>
  );
}
