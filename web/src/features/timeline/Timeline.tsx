import { Clock, PenLine } from "lucide-react";
import { useMemo } from "react";
import type { ClockOffsetView, EdgeView } from "@/api/schema";
import { carries, linkId } from "@/features/canvas/links";
import { laneTone } from "@/features/nodes/NodeIcon";
import { Sentence } from "@/features/nodes/Sentence";
import { ends, hostsOf, isDated } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import { useZone } from "@/lib/preferences";
import { formatDuration, timeParts } from "@/lib/time";
import { Empty } from "@/ui/states";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { VirtualList } from "@/ui/VirtualList";
import "./timeline.css";

/** A flow, or an entry that an analyst made in the case. */
interface TimelineRow {
  time: string;
  hosts: string[];
  edge?: EdgeView;
  text?: string;
}

function rowsOf(
  graph: Workbench["graph"],
  frozen: Workbench["frozen"],
  offsets: ClockOffsetView[] = [],
): TimelineRow[] {
  const flows = graph.edges
    .filter((edge) => isDated(graph, edge))
    .map((edge): TimelineRow => ({
      time: edge.first,
      hosts: ends(graph, edge).map((node) => node.host),
      edge,
    }));
  const entries =
    frozen?.notes.flatMap(({ at, host, text }) => (at ? [{ time: at, hosts: host ? [host] : [], text }] : [])) ?? [];
  const rows = [...entries, ...flows];
  return entries.length || offsets.length ? inTrueOrder(rows, offsets) : rows;
}

/** Sorts rows by their time on one clock. The sort is stable, so flows within a millisecond keep their order. */
function inTrueOrder(rows: TimelineRow[], offsets: ClockOffsetView[]): TimelineRow[] {
  const ahead = new Map(offsets.map(({ host, ahead_seconds }) => [host, ahead_seconds * 1000]));
  const moment = ({ time, hosts, edge }: TimelineRow) => Date.parse(time) - ((edge && ahead.get(hosts.at(-1)!)) ?? 0);
  return rows.toSorted((a, b) => moment(a) - moment(b));
}

const LONG_PAUSE = 60_000;

/** Shows the date above the first row of a day, and the length of a long pause. */
function Divider({ time, before }: { time: string; before: string | undefined }) {
  const [zone] = useZone();
  const parts = timeParts(time, zone);
  const pause = before ? Date.parse(time) - Date.parse(before) : 0;
  if (before && pause < LONG_PAUSE && timeParts(before, zone).day === parts.day) return null;
  return (
    <div className="divider">
      {parts.day} {parts.zone}
      {pause > 0 && ` · ${formatDuration(pause)} later`}
    </div>
  );
}

function Stamp({ moment, lanes }: { moment: TimelineRow; lanes: string[] }) {
  return (
    <>
      <span className="mono muted">
        <Time value={moment.time} clockOnly />
      </span>
      <span className="lanes">
        {lanes.map((host, lane) => (
          <span
            key={host}
            className="lane"
            data-tone={laneTone(lane)}
            data-on={moment.hosts.includes(host) || undefined}
          />
        ))}
      </span>
      {lanes.length > 1 && <Text className="screen-reader">{moment.hosts.at(-1)}</Text>}
    </>
  );
}

/** Lists every flow in time order, with a lane for each host. */
export function Timeline({ workbench }: { workbench: Workbench }) {
  const { graph, frozen, focus } = workbench;
  const offsets = workbench.trace.clock_offsets;
  const moments = useMemo(() => rowsOf(graph, frozen, offsets), [graph, frozen, offsets]);
  const lanes = useMemo(
    () => [...new Set([...hostsOf(graph), ...moments.flatMap((moment) => moment.hosts)])],
    [graph, moments],
  );
  const isCurrent = ({ edge }: TimelineRow) =>
    edge !== undefined && (carries(focus.link, edge) || edge.source === focus.node || edge.target === focus.node);
  if (!moments.length) return <Empty icon={Clock} title="No flow in this view" />;
  return (
    <>
      {lanes.length > 1 && (
        <ul className="row wrap lane-names" aria-label="Lanes">
          {lanes.map((host, lane) => (
            <li key={host} className="row">
              <span className="lane" data-tone={laneTone(lane)} data-on />
              <Text>{host}</Text>
            </li>
          ))}
        </ul>
      )}
      {offsets?.map(({ host_id, message }) => (
        <p key={host_id} className="muted small clock-offset">
          <Text>{message}</Text>
        </p>
      ))}
      <VirtualList label="Timeline" items={moments} isCurrent={isCurrent}>
        {(moment, index) => {
          const { edge } = moment;
          return (
            <>
              <Divider time={moment.time} before={moments[index - 1]?.time} />
              {edge ? (
                <button
                  className="item moment"
                  aria-current={isCurrent(moment)}
                  onClick={() => workbench.selectLink(linkId(edge))}
                >
                  <Stamp moment={moment} lanes={lanes} />
                  <Sentence edge={edge} ends={ends(graph, edge)} />
                </button>
              ) : (
                <div className="item moment">
                  <Stamp moment={moment} lanes={lanes} />
                  <PenLine className="link" /> <Text className="prose">{moment.text}</Text>
                </div>
              )}
            </>
          );
        }}
      </VirtualList>
    </>
  );
}
