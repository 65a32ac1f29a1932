export type Zone = "utc" | "local";

/** Returns the zone's offset in minutes east of UTC. */
function offsetMinutes(date: Date, zone: Zone): number {
  return zone === "utc" ? 0 : -date.getTimezoneOffset();
}

function offsetText(minutes: number): string {
  const two = (value: number) => String(value).padStart(2, "0");
  return `${minutes < 0 ? "-" : "+"}${two(Math.floor(Math.abs(minutes) / 60))}:${two(Math.abs(minutes) % 60)}`;
}

/** Returns the parts of an RFC 3339 time in a zone. The fraction comes from the text, since Date drops nanoseconds. */
export function timeParts(time: string, zone: Zone) {
  const date = new Date(time);
  const offset = offsetMinutes(date, zone);
  const shifted = new Date(date.getTime() + offset * 60_000).toISOString();
  return {
    day: shifted.slice(0, 10),
    clock: shifted.slice(11, 19),
    fraction: (/\.(\d+)/.exec(time)?.[1] ?? "").padEnd(9, "0"),
    zone: zone === "utc" ? "UTC" : offsetText(offset),
  };
}

export function formatTime(time: string, zone: Zone, digits = 0): string {
  const parts = timeParts(time, zone);
  return `${parts.day} ${parts.clock}${digits ? `.${parts.fraction.slice(0, digits)}` : ""} ${parts.zone}`;
}

/** Returns a key that sorts times of any precision and offset to the nanosecond. */
export function timeKey(time: string): string {
  return formatTime(time, "utc", 9);
}

const TYPED = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(\.\d{1,9})?)?)? ?(Z|UTC|[+-]\d\d:\d\d)?$/;

/** Parses a typed time, or returns null. A time without an offset is in `zone`. */
export function parseTime(text: string, zone: Zone): string | null {
  const match = TYPED.exec(text.trim());
  if (!match) return null;
  const [, day = "", clock = "00:00", seconds = "00", fraction = "", given] = match;
  const suffix = given === "UTC" ? "Z" : (given ?? (zone === "utc" ? "Z" : ""));
  const date = new Date(`${day}T${clock}:${seconds}${suffix}`);
  // Date rolls 30 February over into March.
  if (Number.isNaN(date.getTime()) || !new Date(day).toISOString().startsWith(day)) return null;
  return `${date.toISOString().slice(0, 19)}${fraction}Z`;
}

const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
] as const;

export function formatDuration(milliseconds: number): string {
  const [size, unit] = UNITS.find(([size]) => milliseconds >= size) ?? [1, "ms"];
  const amount = milliseconds / size;
  return `${amount < 10 ? Number(amount.toFixed(1)) : Math.round(amount)} ${unit}`;
}
