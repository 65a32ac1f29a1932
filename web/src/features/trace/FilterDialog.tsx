import { useZone } from "@/lib/preferences";
import { lines } from "@/lib/text";
import { parseTime } from "@/lib/time";
import { Dialog } from "@/ui/Dialog";
import { Field, Form, TimeInput } from "@/ui/form";
import { useFormDraft } from "@/ui/useFormDraft";
import type { Question } from "./params";

interface Props {
  question: Question;
  ask: (changes: Partial<Question>) => void;
  onClose: () => void;
}

export function FilterDialog({ question, ask, onClose }: Props) {
  const [zone] = useZone();
  const draft = useFormDraft(`filters of ${question.select}`);
  const apply = (field: (name: string) => string) => {
    const time = (name: string) => parseTime(field(name), zone) ?? undefined;
    ask({
      at: time("at"),
      since: time("since"),
      until: time("until"),
      host: field("host").trim(),
      depth: field("depth") ? Number(field("depth")) : undefined,
      exclude: lines(field("exclude")),
    });
    draft.discard();
    onClose();
  };
  return (
    <Dialog title="Filters" onClose={onClose}>
      <Form {...draft.props} onSubmit={apply}>
        <Field
          label="Start at"
          hint="Without it, a backward trace starts at the end and a forward one at the beginning."
        >
          <TimeInput name="at" initial={question.at} />
        </Field>
        <Field label="Only flows since">
          <TimeInput name="since" initial={question.since} />
        </Field>
        <Field label="Only flows until">
          <TimeInput name="until" initial={question.until} />
        </Field>
        <div className="row">
          <Field label="Start on host">
            <input name="host" defaultValue={question.host} />
          </Field>
          <Field label="Most hops">
            <input name="depth" type="number" min={1} defaultValue={question.depth} />
          </Field>
        </div>
        <Field label="Leave out" hint="One pattern a line, for a name, path, command line or address.">
          <textarea
            name="exclude"
            className="mono"
            placeholder="*healthcheck*"
            defaultValue={question.exclude.join("\n")}
          />
        </Field>
        <button className="button primary">Apply</button>
      </Form>
    </Dialog>
  );
}
