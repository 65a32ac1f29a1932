import { useEffect, useRef, useState } from "react";
import { useSubmit } from "@/api/useChange";
import { plural } from "@/lib/text";
import { Dialog } from "@/ui/Dialog";
import { Field, Form, type FieldReader } from "@/ui/form";
import { ErrorNotice } from "@/ui/states";
import { Text } from "@/ui/Text";
import { ImportReport, Progress } from "./ImportReport";
import type { NamedFile } from "./tar";
import { nameOf, upload } from "./upload";

/** Sends files as one import, and follows it. Closing the dialog stops the upload, but not an import that has begun. */
export function ImportDialog({ files, onClose }: { files: NamedFile[]; onClose: () => void }) {
  const [dataset, setDataset] = useState<string>();
  const [sent, setSent] = useState(0);
  const { submit, error, isPending } = useSubmit();
  const uploading = useRef<AbortController>(undefined);
  useEffect(() => () => uploading.current?.abort(), []);
  const send = async (field: FieldReader) => {
    const { signal } = (uploading.current = new AbortController());
    const [host, timezone] = ["host", "timezone"].map((name) => field(name).trim() || undefined);
    setDataset(await upload(files, { host, timezone, signal, onProgress: setSent }));
  };
  return (
    <Dialog title={`Import ${plural(files.length, "file")}`} wide={Boolean(dataset)} onClose={onClose}>
      <Text className="strong prose">{dataset ?? nameOf(files)}</Text>
      {dataset ? (
        <ImportReport dataset={dataset} onLeave={onClose} />
      ) : (
        <>
          <Form error={error} onSubmit={(field) => submit(() => send(field))}>
            <Field label="Host" hint="Used only for logs that do not name their own.">
              <input name="host" />
            </Field>
            <Field
              label="Time zone"
              hint="Used only for times that have none. If empty, it is worked out from the evidence."
            >
              <input name="timezone" list="time-zones" />
            </Field>
            <datalist id="time-zones">
              {["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => (
                <option key={zone} value={zone} />
              ))}
            </datalist>
            <ErrorNotice error={error} />
            {!isPending && <button className="button primary">Import</button>}
          </Form>
          {isPending && <Progress phase="uploading" fraction={sent} cancel={() => uploading.current?.abort()} />}
        </>
      )}
    </Dialog>
  );
}
