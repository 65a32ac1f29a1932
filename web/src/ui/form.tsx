import { cloneElement, createContext, use, useId, type ComponentProps, type ReactElement } from "react";
import { fieldErrors } from "@/api/problem";
import { useZone } from "@/lib/preferences";
import { formatTime, parseTime } from "@/lib/time";
import { Text } from "./Text";

export type FieldReader = (name: string) => string;

type FormProps = Omit<ComponentProps<"form">, "onSubmit"> & {
  onSubmit: (field: FieldReader, form: HTMLFormElement) => void;
  /** The server's refusal. Each `Field` shows the part that is about it. */
  error?: unknown;
};

const FormError = createContext<unknown>(undefined);

/** A form of uncontrolled inputs, which keep what was typed if the server refuses it. */
export function Form({ onSubmit, error, className = "stack", ...rest }: FormProps) {
  return (
    <FormError value={error}>
      <form
        {...rest}
        className={className}
        onSubmit={(event) => {
          event.preventDefault();
          const data = new FormData(event.currentTarget);
          onSubmit((name) => (data.get(name) as string | null) ?? "", event.currentTarget);
        }}
      />
    </FormError>
  );
}

interface FieldProps {
  label: string;
  hint?: string;
  children: ReactElement<ComponentProps<"input">>;
}

/** A labelled control, with the server's objection to its value if the control bears the name of the API's field. */
export function Field({ label, hint, children }: FieldProps) {
  const id = useId();
  const fault = fieldErrors(use(FormError)).find(({ field }) => field === children.props.name);
  return (
    <div className="stack tight labelled">
      <label className="field">
        <span>{label}</span>
        {cloneElement(children, { "aria-invalid": Boolean(fault), "aria-describedby": id })}
      </label>
      <span id={id} className="stack tight small remarks">
        {fault && (
          <span className="toned" data-tone="danger" role="alert">
            <Text>{fault.message}</Text>
          </span>
        )}
        {hint && <span className="muted">{hint}</span>}
      </span>
    </div>
  );
}

/** A text input for a time, since the browser's picker has neither UTC nor nanoseconds. Read it with `parseTime`. */
export function TimeInput({ initial, ...rest }: ComponentProps<"input"> & { initial?: string }) {
  const [zone] = useZone();
  return (
    <input
      {...rest}
      className="mono"
      defaultValue={
        initial && parseTime(initial, zone) ? formatTime(initial, zone, initial.includes(".") ? 9 : 0) : initial
      }
      placeholder={`YYYY-MM-DD HH:MM:SS ${zone === "utc" ? "UTC" : "local"}`}
      onChange={({ target }) =>
        target.setCustomValidity(
          !target.value || parseTime(target.value, zone) ? "" : "Write a time such as 2026-01-21 10:34:02",
        )
      }
    />
  );
}
