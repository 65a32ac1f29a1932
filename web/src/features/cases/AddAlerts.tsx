import { useLocation } from "wouter";
import { http } from "@/api/client";
import type { AlertSummary } from "@/api/schema";
import { plural } from "@/lib/text";
import type { FieldReader } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { CaseChoice } from "./CaseChoice";
import { useOpenCase } from "./requests";

/** Adds alerts to a case. Those that another case holds stay there, unless the analyst says otherwise. */
export function AddAlerts({ alerts, onClose }: { alerts: AlertSummary[]; onClose: () => void }) {
  const [, navigate] = useLocation();
  const openCase = useOpenCase();
  const taken = alerts.filter((alert) => alert.case);
  const holders = new Set(taken.map((alert) => `case ${alert.case}${alert.owner ? ` (${alert.owner})` : ""}`));
  const send = async (field: FieldReader) => {
    const ids = alerts.filter((alert) => !alert.case || field("move")).map((alert) => alert.id);
    const case_id = Number(field("case"));
    const body = { alerts: ids };
    if (case_id) await http.POST("/api/v1/cases/{case_id}/alerts", { params: { path: { case_id } }, body });
    navigate(`/cases/${case_id || (await openCase({ ...body, title: field("caseTitle").trim() || undefined }))}`);
  };
  return (
    <FormDialog title={`Add ${plural(alerts.length, "alert")} to a case`} action="Add" send={send} onClose={onClose}>
      <CaseChoice hint="Leave it empty to name the case after the alert." />
      {taken.length > 0 && (
        <label className="notice row" data-tone="warning">
          <input type="checkbox" name="move" required={taken.length === alerts.length} />
          Take {plural(taken.length, "alert")} out of {[...holders].join(", ")}
        </label>
      )}
    </FormDialog>
  );
}
