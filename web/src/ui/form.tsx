import type { ComponentProps, ReactNode } from "react";
import { useZone } from "@/lib/preferences";
import { formatTime, parseTime } from "@/lib/time";

type FormProps = Omit<ComponentProps<"form">, "onSubmit"> & {
  onSubmit: (field: (name: string) => string, form: HTMLFormElement) => void;
};

/** A form of uncontrolled inputs, which keep what was typed if the server refuses it. */
export function Form({ onSubmit, className = "stack", ...rest }: FormProps) {
  return (
    <form
      {...rest}
      className={className}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => (data.get(name) as string | null) ?? "", event.currentTarget);
      }}
    />
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <div className="stack tight labelled">
      <label className="field">
        <span>{label}</span>
        {children}
      </label>
      {hint && <span className="muted small">{hint}</span>}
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
