import { keepPreviousData } from "@tanstack/react-query";
import { FolderOpen, Plus } from "lucide-react";
import { useLocation } from "wouter";
import { api, LIVE, PAGED } from "@/api/client";
import { usePeople } from "@/features/session/OwnerSelect";
import { useCan } from "@/features/session/session";
import { choice, text } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { Filter } from "@/ui/Filter";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { Page } from "@/ui/Page";
import { Select } from "@/ui/Select";
import { Empty, Loaded } from "@/ui/states";
import { LoadMore } from "@/ui/Table";
import { SegmentedControl } from "@/ui/Tabs";
import { CaseTable } from "./CaseTable";
import { useOpenCase } from "./requests";

const FILTERS = { status: choice("active", "closed", "all"), q: text, owner: text };
const STATUSES = { active: ["open" as const, "contained" as const], closed: ["closed" as const], all: [] };

function NewCase({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const openCase = useOpenCase();
  return (
    <FormDialog
      title="New case"
      action="Open the case"
      send={async (field) => navigate(`/cases/${await openCase({ title: field("title").trim() })}`)}
      onClose={onClose}
    >
      <Field label="Title">
        <input name="title" maxLength={300} required />
      </Field>
    </FormDialog>
  );
}

export function CasesPage() {
  const [{ status, q, owner }, set] = useUrlState(FILTERS);
  const query = api.useInfiniteQuery(
    "get",
    "/api/v1/cases",
    { params: { query: { status: STATUSES[status], q, owner } } },
    { ...PAGED, ...LIVE, placeholderData: keepPreviousData },
  );
  return (
    <Page
      title="Cases"
      lead="Alerts, frozen evidence and notes, kept together until the hand-over."
      actions={
        useCan("analyst") && (
          <DialogButton className="button primary" opens={(close) => <NewCase onClose={close} />}>
            <Plus /> New case
          </DialogButton>
        )
      }
    >
      <div className="row">
        <SegmentedControl
          label="Status"
          options={{ active: "Active", closed: "Closed", all: "All" }}
          value={status}
          onChange={(status) => set({ status })}
        />
        <Filter label="Any word, address, path or hash" className="grow" value={q} onChange={(q) => set({ q })} />
        <Select
          aria-label="Owner"
          options={[["", "Any owner"], ...usePeople(owner)]}
          value={owner ?? ""}
          onChange={(owner) => set({ owner })}
        />
      </div>
      <Loaded query={query}>
        {({ pages }) =>
          pages[0]?.cases.length ? (
            <CaseTable cases={pages.flatMap((page) => page.cases)} />
          ) : (
            <Empty icon={FolderOpen} title="No case here">
              <p>Open one from an incident or an alert, or add a trace to one as evidence.</p>
              {q && status !== "all" && (
                <button className="button" onClick={() => set({ status: "all" })}>
                  Search all cases
                </button>
              )}
            </Empty>
          )
        }
      </Loaded>
      <LoadMore query={query} />
    </Page>
  );
}
