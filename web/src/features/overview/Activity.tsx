import type { ActivityView } from "@/api/schema";
import { useZone } from "@/lib/preferences";
import { formatDuration, formatTime } from "@/lib/time";
import { Section } from "@/ui/Page";
import { Time } from "@/ui/Time";

const SERIES = [
  ["programs", "Programs started", "process"],
  ["connections", "Connections", "socket"],
  ["changes", "File changes", "file"],
] as const;

interface Props {
  activity: ActivityView;
  narrow: (span: { since: string; until: string }) => void;
}

/** Draws each kind of activity over time, on a scale of its own. A click on a bar narrows the page to its span. */
export function Activity({ activity: { buckets, step_seconds }, narrow }: Props) {
  const [zone] = useZone();
  const [first, last] = [buckets[0], buckets.at(-1)];
  if (!first || !last) return null;
  const step = step_seconds * 1000;
  const end = (at: string) => new Date(Date.parse(at) + step).toISOString();
  const column = (at: string) => Math.round((Date.parse(at) - Date.parse(first.at)) / step) + 1;
  const peaks = SERIES.map(([name]) => Math.max(1, ...buckets.map((bucket) => bucket[name] ?? 0)));
  return (
    <Section
      title="Activity"
      className="card padded"
      actions={<span className="muted small">A bar is {formatDuration(step)}</span>}
    >
      <div className="activity">
        <ul className="series">
          {SERIES.map(([name, words]) => (
            <li key={name} className="small">
              <span className="muted">{words}</span>
              <strong>{buckets.reduce((sum, bucket) => sum + (bucket[name] ?? 0), 0).toLocaleString("en-US")}</strong>
            </li>
          ))}
        </ul>
        <div className="buckets" style={{ gridTemplateColumns: `repeat(${column(last.at)}, minmax(0, 1fr))` }}>
          {buckets.map((bucket) => {
            const counts = SERIES.map(([name, words]) => `${words}: ${bucket[name] ?? 0}`);
            return (
              <button
                key={bucket.at}
                title={[formatTime(bucket.at, zone), ...counts].join("\n")}
                style={{ gridColumn: column(bucket.at) }}
                onClick={() => narrow({ since: bucket.at, until: end(bucket.at) })}
              >
                {SERIES.map(([name, , tone], index) => (
                  <span key={name} data-tone={tone}>
                    {Boolean(bucket[name]) && <i style={{ height: `${(100 * bucket[name]!) / peaks[index]!}%` }} />}
                  </span>
                ))}
              </button>
            );
          })}
        </div>
        <div className="row axis muted small">
          <Time value={first.at} />
          <Time value={end(last.at)} />
        </div>
      </div>
    </Section>
  );
}
