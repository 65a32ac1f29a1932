import { CircleCheck, File as FileIcon, LoaderCircle } from "lucide-react";
import { useState } from "react";
import { http } from "@/api/client";
import { useChange } from "@/api/useChange";
import { plural } from "@/lib/text";
import { Dialog } from "@/ui/Dialog";
import { Facts } from "@/ui/Facts";
import { Field, Form } from "@/ui/form";
import { ErrorNotice } from "@/ui/states";
import { Prose, Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

async function upload(file: File, host: string | undefined) {
  const { data } = await http.POST("/api/v1/imports", {
    params: { query: { name: file.name, host } },
    // The file goes as it is, whatever type the schema gives to a binary body.
    body: file as never,
    bodySerializer: () => file,
    headers: { "Content-Type": "application/octet-stream" },
  });
  return data!;
}

type Report = Awaited<ReturnType<typeof upload>>;
type Outcome = { report?: Report; error?: unknown };

function Summary({ formats, hosts, flows, first, last, skipped, blind, warnings }: Report) {
  const list = (items: string[]) => items.length > 0 && <Prose>{items.join("\n")}</Prose>;
  return (
    <Facts
      facts={{
        Read: `${plural(flows, "flow")} from ${formats.join(", ")}`,
        Hosts: hosts.join(", "),
        From: first && <Time value={first} />,
        Until: last && <Time value={last} />,
        Skipped: list(skipped.map(({ count, reason }) => `${count} × ${reason}`)),
        "Cannot show": list(blind),
        Warnings: list(warnings),
      }}
    />
  );
}

/** Imports files one after another. One that is refused does not stop the rest. */
export function ImportDialog({ files, onClose }: { files: File[]; onClose: () => void }) {
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const change = useChange();
  const importAll = async (host: string | undefined) => {
    for (const file of files) {
      const outcome = await upload(file, host).then(
        (report) => ({ report }),
        (error: unknown) => ({ error }),
      );
      setOutcomes((earlier) => [...earlier, outcome]);
    }
  };
  return (
    <Dialog title={`Import ${plural(files.length, "file")}`} onClose={onClose}>
      <ul className="entries" aria-live="polite">
        {files.map((file, index) => {
          const { report, error } = outcomes[index] ?? {};
          const busy = change.isPending && index === outcomes.length;
          return (
            <li key={index} className="stack tight">
              <div className="row">
                {busy ? (
                  <LoaderCircle className="spin" />
                ) : report ? (
                  <CircleCheck className="toned" data-tone="good" />
                ) : (
                  <FileIcon className="muted" />
                )}
                <Text className="clip strong">{file.name}</Text>
              </div>
              <ErrorNotice error={error} />
              {report && <Summary {...report} />}
            </li>
          );
        })}
      </ul>
      {change.isIdle && (
        <Form onSubmit={(field) => change.mutate(() => importAll(field("host").trim() || undefined))}>
          <Field label="Host" hint="Needed only for a log that does not name its own.">
            <input name="host" />
          </Field>
          <button className="button primary">Import</button>
        </Form>
      )}
      {change.isSuccess && (
        <button className="button primary" autoFocus onClick={onClose}>
          Done
        </button>
      )}
    </Dialog>
  );
}
