/** The state that the graph, the panels and the details share. All of it lives in the URL. */
import { useCallback, useMemo } from "react";
import type { EvidenceView, NoteView, SourceView, TraceView } from "@/api/schema";
import { writeAddition, type Addition } from "@/features/additions/additions";
import { boundOf } from "@/features/additions/bounds";
import { countLeftOut } from "@/features/additions/leftOut";
import { useAdditions } from "@/features/additions/useAdditions";
import { carries } from "@/features/canvas/links";
import { readParams } from "@/lib/params";
import { useUrlState } from "@/lib/useUrlState";
import { merge, prune } from "./graph";
import { EDITS, FOCUS, QUESTION, traceLink, type Direction, type Mark, type Question } from "./params";

/** The marks and notes that a case stores with a frozen trace. */
interface FrozenContext {
  marks: Record<string, Mark> | undefined;
  notes: NoteView[];
  sources: SourceView[] | undefined;
}

/** The direction of an incident's graph, which holds both causes and effects. */
export const BOTH_WAYS = "both";

const NOTHING: string[] = [];

function toggled(ids: string[], id: string): string[] {
  return ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id];
}

function useMarks(malicious: string[], benign: string[], frozen: FrozenContext["marks"]) {
  return useMemo(() => {
    const marks = new Map(Object.entries(frozen ?? {}));
    for (const id of benign) marks.set(id, "benign");
    for (const id of malicious) marks.set(id, "malicious");
    return marks;
  }, [frozen, malicious, benign]);
}

export function useWorkbench(trace: TraceView, question: Question, frozen?: FrozenContext) {
  const [edits, edit] = useUrlState(EDITS, { undoable: true });
  const [focus, setFocus] = useUrlState(FOCUS);
  const { add, path, hide, fold, malicious, benign } = edits;

  const additions = useAdditions(frozen ? NOTHING : add, question);
  const paths = useAdditions(frozen ? NOTHING : path, question);
  const base = useMemo(() => merge(trace.start, [trace], trace.starts), [trace]);
  const whole = useMemo(
    () => merge(trace.start, [trace, ...additions.parts, ...paths.parts], trace.starts),
    [trace, additions.parts, paths.parts],
  );
  const graph = useMemo(() => prune(whole, hide, fold), [whole, hide, fold]);
  const entries = useMemo(
    () =>
      trace.further_entry_points
        ? [...trace.entry_points, ...trace.further_entry_points].sort((a, b) => b.score - a.score)
        : trace.entry_points,
    [trace],
  );
  const marks = useMarks(malicious, benign, frozen?.marks);
  const selectedFlows = useMemo(() => graph.edges.filter((edge) => carries(focus.link, edge)), [graph, focus.link]);
  const leftOut = useMemo(() => countLeftOut(base, whole), [base, whole]);
  const isIncident = trace.direction === BOTH_WAYS;

  return {
    trace,
    question,
    frozen,
    whole,
    graph,
    /** The entry points, best first, whether in view or not. */
    entries,
    marks,
    focus,
    edits,
    edit,
    path: paths.parts[0],
    pending: additions.pending || paths.pending,
    failures: [...additions.failures, ...paths.failures],
    selected: graph.nodes.get(focus.node ?? ""),
    selectedFlows,
    /** Tells whether a node is selected, or is an end of the selected flows. */
    isInFocus: (id: string) =>
      id === focus.node || selectedFlows.some((edge) => [edge.source, edge.target].includes(id)),
    isIncident,
    leftOut,
    startFlag: isIncident ? "Detected" : "Start",
    select: useCallback((node: string | undefined) => setFocus({ node, link: undefined }), [setFocus]),
    selectLink: useCallback((link: string) => setFocus({ link, node: undefined }), [setFocus]),
    /** Applies an addition, and unhides the nodes in `ids`. */
    add: (addition: Addition, ids: string[] = []) =>
      edit({ add: [...add, writeAddition(addition)], hide: hide.filter((id) => !ids.includes(id)) }),
    hide: (id: string) => id !== graph.start && edit({ hide: [...hide, id] }),
    toggleFold: (id: string) => edit({ fold: toggled(fold, id) }),
    toggleMark: (id: string, mark: Mark) => {
      const other = mark === "malicious" ? "benign" : "malicious";
      edit({ [mark]: toggled(edits[mark], id), [other]: edits[other].filter((marked) => marked !== id) });
    },
    /** Returns the time limit for a node's neighbours; there is none against the trace's direction. */
    boundOf: (id: string, way: Direction) =>
      way !== trace.direction ? undefined : base.starts.includes(id) ? (trace.at ?? undefined) : boundOf(base, id, way),
    /** Returns the link to a new trace that keeps the marks. */
    linkTo: (id: string, direction: Direction, at?: string) =>
      traceLink({ select: `id:${id}`, direction, at, malicious, benign }),
  };
}

export const UNASKED = readParams(QUESTION, "");

export function useFrozenWorkbench({ trace, snapshot, sources }: EvidenceView, notes: NoteView[] = []) {
  return useWorkbench(trace, UNASKED, { marks: snapshot.marks, notes, sources });
}

export type Workbench = ReturnType<typeof useWorkbench>;
