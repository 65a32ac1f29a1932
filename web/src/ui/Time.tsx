import { useZone } from "@/lib/preferences";
import { formatTime, timeParts } from "@/lib/time";

interface Props {
  value: string;
  digits?: number;
  clockOnly?: boolean;
}

/** Shows a time in the user's zone, with every digit in the tooltip. */
export function Time({ value, digits = 0, clockOnly }: Props) {
  const [zone] = useZone();
  const { clock, fraction } = timeParts(value, zone);
  return (
    <time dateTime={value} title={formatTime(value, zone, 9)} className="nowrap">
      {clockOnly ? `${clock}.${fraction.slice(0, 3)}` : formatTime(value, zone, digits)}
    </time>
  );
}
