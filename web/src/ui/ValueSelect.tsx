import { Select } from "./Select";

interface Props {
  label: string;
  values: string[] | undefined;
  value: string | undefined;
  onChange: (value: string) => void;
}

/** A filter that offers the values that occur. A value from a link is offered too, unless only its case differs. */
export function ValueSelect({ label, values = [], value = "", onChange }: Props) {
  const chosen = values.find((other) => other.toLowerCase() === value.toLowerCase()) ?? value;
  const offered = [...new Set([...values, chosen])].filter(Boolean).map((one) => [one, one] as const);
  return (
    <Select
      aria-label={label}
      className="value-select"
      options={[["", `Any ${label.toLowerCase()}`], ...offered]}
      value={chosen}
      onChange={onChange}
    />
  );
}
