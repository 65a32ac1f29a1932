import { Download, Printer } from "lucide-react";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { http } from "@/api/client";
import type { CaseView } from "@/api/schema";
import { useCan } from "@/features/session/session";
import { download } from "@/lib/download";
import { useDraft } from "@/lib/drafts";
import { lines } from "@/lib/text";
import { Dialog } from "@/ui/Dialog";
import { Field } from "@/ui/form";
import { Select } from "@/ui/Select";
import { ErrorNotice } from "@/ui/states";
import { draftId } from "./requests";

export const FORMATS = [
  ["html", "HTML report"],
  ["markdown", "Markdown report"],
  ["svg", "SVG figure"],
  ["csv", "CSV timeline"],
  ["graphml", "GraphML graph"],
  ["stix", "STIX 2.1 indicators"],
  ["navigator", "ATT&CK Navigator layer"],
  ["timesketch", "Timesketch JSONL"],
] as const;

export type Format = (typeof FORMATS)[number][0];

export function ExportDialog({ record, onClose }: { record: CaseView; onClose: () => void }) {
  const { id } = record;
  const [format, setFormat] = useState<Format>("html");
  const [mask, setMask] = useState(true);
  const [words = "", setWords] = useDraft<string>(draftId(record, "redact"));
  const [redact, setRedact] = useState(lines(words));
  const isAnalyst = useCan("analyst");
  const save = useMutation({
    mutationFn: () =>
      http.GET("/api/v1/cases/{case_id}/export", {
        params: { path: { case_id: id }, query: { format, mask, redact } },
        parseAs: "blob",
      }),
    onSuccess: download,
  });
  const frames = useMutation({
    mutationFn: () =>
      http.GET("/api/v1/cases/{case_id}/frames", { params: { path: { case_id: id } }, parseAs: "blob" }),
    onSuccess: download,
  });
  const query = new URLSearchParams([
    ["format", "html"],
    ["preview", "true"],
    ["mask", String(mask)],
    ...redact.map((word) => ["redact", word]),
  ]);
  const preview = `/api/v1/cases/${id}/export?${query}`;
  return (
    <Dialog title="Export the case" wide onClose={onClose}>
      <div className="export">
        <div className="stack">
          <Field label="Format">
            <Select options={FORMATS} value={format} onChange={setFormat} />
          </Field>
          <label className="row">
            <input type="checkbox" checked={mask} disabled={!isAnalyst} onChange={() => setMask(!mask)} /> Mask secrets
            in command lines
          </label>
          <Field label="Also redact" hint="One word a line, such as a user or host name.">
            <textarea
              value={words}
              onChange={({ target }) => setWords(target.value)}
              onBlur={() => setRedact(lines(words))}
            />
          </Field>
          <ErrorNotice error={save.error} />
          <button className="button primary" disabled={save.isPending} onClick={() => save.mutate()}>
            <Download /> Download
          </button>
          <a className="button" href={preview} target="_blank" rel="noreferrer">
            <Printer /> Open to print as PDF
          </a>
          {isAnalyst && (
            <>
              <button className="button" disabled={frames.isPending} onClick={() => frames.mutate()}>
                Download sealed frames
              </button>
              <p className="muted small">
                The raw events, for <code>backtrail verify</code>. Nothing in them is masked, and they hold more than
                the case shows.
              </p>
              <ErrorNotice error={frames.error} />
            </>
          )}
        </div>
        {/* A new frame for each address, since navigating one would add to the browser's history. */}
        <iframe key={preview} title="Preview of the report" sandbox="" src={preview} />
      </div>
    </Dialog>
  );
}
