import { MiniMap, ReactFlow, ReactFlowProvider } from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { Map as MapIcon, Maximize, Minus, Plus, Workflow } from "lucide-react";
import { useEffect, useMemo, useRef, useState, type MouseEvent } from "react";
import { addLeftOut } from "@/features/additions/leftOut";
import { useShortcut } from "@/features/shell/shortcuts";
import type { Workbench } from "@/features/trace/useWorkbench";
import { plural } from "@/lib/text";
import { IconButton } from "@/ui/IconButton";
import { Empty, ErrorNotice, Loading } from "@/ui/states";
import { toastError } from "@/ui/toast";
import "./canvas.css";
import { Card } from "./Card";
import type { Point } from "./geometry";
import { Line } from "./Line";
import { figureOf, type Figure } from "./links";
import { useCamera, ZOOM } from "./useCamera";
import { useElements } from "./useElements";
import { useLayout, type Layout } from "./useLayout";

const NODE_TYPES = { card: Card };
const EDGE_TYPES = { line: Line };
const MAX_NODES = 1000;

export function Canvas({ workbench }: { workbench: Workbench }) {
  const size = workbench.graph.nodes.size;
  const [wanted, setWanted] = useState(false);
  // Wait for the additions in the URL, so that the first layout includes them.
  if (!wanted && workbench.pending) return <Loading />;
  if (!wanted && size <= MAX_NODES) setWanted(true);
  if (wanted) return <Arranged workbench={workbench} />;
  return (
    <Empty icon={Workflow} title={`${plural(size, "node")} are too many to read as a graph`}>
      <p>The timeline and the table hold them all. For a smaller graph, choose Story or set a filter.</p>
      <button className="button" onClick={() => setWanted(true)}>
        Draw them anyway
      </button>
    </Empty>
  );
}

function Arranged({ workbench }: { workbench: Workbench }) {
  const { graph, trace, marks } = workbench;
  const frame = useRef<HTMLElement>(null);
  const figure = useMemo(
    () => figureOf(graph, trace.direction, [...marks.keys(), ...trace.entry_points.map((entry) => entry.node)]),
    [graph, trace, marks],
  );
  const { layout, error, tidy, move } = useLayout(figure, frame);
  return (
    <section ref={frame} className="canvas" aria-label="Graph">
      <ErrorNotice error={error} />
      {layout ? (
        <ReactFlowProvider>
          <Drawing workbench={workbench} figure={figure} layout={layout} tidy={tidy} move={move} />
        </ReactFlowProvider>
      ) : (
        !error && <Loading>{`Laying out ${plural(graph.nodes.size, "node")}`}</Loading>
      )}
    </section>
  );
}

interface DrawingProps {
  workbench: Workbench;
  figure: Figure;
  layout: Layout;
  tidy: () => void;
  move: (id: string, to: Point) => void;
}

/** Returns the CSS class for a zoom level. Cards show less text, in larger letters, when zoomed out. */
function distance(zoom: number): string {
  return zoom >= 0.72 ? "near" : zoom >= ZOOM.comfortable ? "middle" : zoom >= 0.25 ? "far" : "remote";
}

function Drawing({ workbench, figure, layout, tidy, move }: DrawingProps) {
  const frame = useRef<HTMLDivElement>(null);
  const [seenFrom, setSeenFrom] = useState("near");
  // The map lies over cards, so it is shown only on request.
  const [hasMap, setHasMap] = useState(false);
  const { nodes, edges } = useElements(workbench, figure, layout);
  const inFocus = edges.find((edge) => edge.data?.lit)?.target;
  const camera = useCamera(
    frame,
    layout,
    workbench.graph.start,
    layout.positions.get(workbench.focus.node ?? "") ?? layout.positions.get(inFocus ?? ""),
  );
  // A new handler would redraw every card and line.
  const { select, selectLink } = workbench;
  const latest = useRef(workbench);
  useEffect(() => {
    latest.current = workbench;
  });
  const clicks = useMemo(
    () => ({
      onNodeClick: ({ target }: MouseEvent, { id }: { id: string }) => {
        const wantsMore = (target as Element).matches(".beyond") && !latest.current.frozen;
        if (wantsMore) addLeftOut(latest.current, id).catch(toastError);
        else select(id);
      },
      onEdgeClick: (_: unknown, { id }: { id: string }) => selectLink(id),
      onPaneClick: () => select(undefined),
    }),
    [select, selectLink],
  );
  useShortcut("fit", camera.fit);
  useShortcut("tidy", tidy);
  return (
    <>
      <ReactFlow
        ref={frame}
        className={seenFrom}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        {...clicks}
        onNodesChange={(changes) =>
          changes.getByType("position").forEach(({ id, position }) => position && move(id, position))
        }
        onMove={(event, { zoom }) => {
          setSeenFrom(distance(zoom));
          if (event) camera.steer();
        }}
        minZoom={ZOOM.least}
        nodeDragThreshold={4}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        zoomOnDoubleClick={false}
      >
        {hasMap && <MiniMap pannable zoomable ariaLabel="Map of the graph" />}
      </ReactFlow>
      <div className="canvas-tools">
        <IconButton icon={Plus} label="Zoom in" onClick={() => camera.zoom(1.4)} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => camera.zoom(1 / 1.4)} />
        <IconButton icon={Maximize} label="Fit to view" shortcut="0" onClick={camera.fit} />
        <IconButton icon={Workflow} label="Tidy the layout" shortcut="T" onClick={tidy} />
        <IconButton icon={MapIcon} label="Show a map" aria-pressed={hasMap} onClick={() => setHasMap(!hasMap)} />
      </div>
    </>
  );
}
