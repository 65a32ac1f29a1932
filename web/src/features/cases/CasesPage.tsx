import { keepPreviousData } from "@tanstack/react-query";
import { FolderOpen, Plus } from "lucide-react";
import { Link, useLocation } from "wouter";
import { api, LIVE, PAGED } from "@/api/client";
import type { CaseSummary } from "@/api/schema";
import { Severity, StateBadge } from "@/features/alerts/badges";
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
import { LoadMore, Table } from "@/ui/Table";
import { SegmentedControl } from "@/ui/Tabs";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { openCase } from "./CaseChoice";

const FILTERS = { status: choice("active", "closed", "all"), q: text, owner: text };
const STATUSES = { active: ["open" as const, "contained" as const], closed: ["closed" as const], all: [] };

function NewCase({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  return (
    <FormDialog
      title="New case"
      action="Open the case"
      send={async (field) => navigate(`/cases/${await openCase(field("title"))}`)}
      onClose={onClose}
    >
      <Field label="Title">
        <input name="title" maxLength={300} required />
      </Field>
    </FormDialog>
  );
}

function Row({ id, title, techniques, severity, status, verdict, owner, updated }: CaseSummary) {
  return (
    <tr>
      <td className="muted">{id}</td>
      <td>
        <Severity level={severity} />
      </td>
      <td className="main">
        <div className="row">
          <Link className="title clip" href={`/cases/${id}`}>
            <Text>{title}</Text>
          </Link>
          <span className="clip muted small">{techniques.join(", ")}</span>
        </div>
      </td>
      <td>
        <StateBadge state={status} />
      </td>
      <td>
        <StateBadge state={verdict} />
      </td>
      <td className="nowrap">{owner ? <Text>{owner}</Text> : <span className="muted">Nobody</span>}</td>
      <td className="muted">
        <Time value={updated} />
      </td>
    </tr>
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
        <Filter label="Title" className="grow" value={q} onChange={(q) => set({ q })} />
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
            <Table label="Cases" columns={["Case", "Severity", "Title", "Status", "Verdict", "Owner", "Updated"]}>
              {pages
                .flatMap((page) => page.cases)
                .map((one) => (
                  <Row key={one.id} {...one} />
                ))}
            </Table>
          ) : (
            <Empty icon={FolderOpen} title="No case here">
              <p>Open one from an alert, or add a trace to one as evidence.</p>
            </Empty>
          )
        }
      </Loaded>
      <LoadMore query={query} />
    </Page>
  );
}
