import { getViewportForBounds, useReactFlow } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef, type RefObject } from "react";
import type { CardNode } from "./Card";
import { boxAround, CARD, type Point } from "./geometry";
import type { LineEdge } from "./Line";
import type { Layout } from "./useLayout";

export const ZOOM = { least: 0.02, legible: 0.42, comfortable: 0.58, close: 0.85, fitted: 1.2 };

const PADDING = { y: "16px", left: "54px", right: "16px" } as const;
const MARGIN = 16;

/** Returns how far the span from `low` to `high` must move to lie within `size`. */
function nudge(low: number, high: number, size: number): number {
  return Math.max(0, MARGIN - low) - Math.max(0, high - size + MARGIN);
}

/** Returns how far a span must move so that it leaves no gap on one side while overflowing the other. */
function snug(low: number, high: number, size: number): number {
  const [before, after] = [low - 3 * MARGIN, size - high - 3 * MARGIN];
  return before + after > 0 ? (after - before) / 2 : Math.max(0, after) - Math.max(0, before);
}

/**
 * Shows the whole graph if that leaves it legible, and else the start. Once the analyst pans or zooms, or the
 * details leave too little room for the whole, it moves only as far as it must to keep the selection in view.
 */
export function useCamera(
  frame: RefObject<HTMLElement | null>,
  layout: Layout,
  start: string,
  selected: Point | undefined,
) {
  const flow = useReactFlow<CardNode, LineEdge>();
  const steered = useRef(false);
  const steer = () => void (steered.current = true);

  const bounds = () => {
    const cards = flow.getNodes().flatMap(({ position: { x, y } }) => [
      { x, y },
      { x: x + CARD.width, y: y + CARD.height },
    ]);
    return boxAround([...cards, ...flow.getEdges().flatMap((edge) => edge.data?.route.points ?? [])]);
  };
  const whole = () => {
    const { width, height } = frame.current!.getBoundingClientRect();
    return getViewportForBounds(bounds(), width, height, ZOOM.least, ZOOM.fitted, PADDING);
  };
  const closeUp = (card: Point) => {
    const { width, height } = frame.current!.getBoundingClientRect();
    const { x, y, zoom } = getViewportForBounds({ ...card, ...CARD }, width, height, ZOOM.close, ZOOM.close, 0);
    const all = bounds();
    const [left, top] = [all.x * zoom + x, all.y * zoom + y];
    return {
      x: x + snug(left, left + all.width * zoom, width),
      y: y + snug(top, top + all.height * zoom, height),
      zoom,
    };
  };
  const overview = useEffectEvent(() => {
    const [all, centre] = [whole(), selected ?? layout.positions.get(start)];
    if (!steered.current) void flow.setViewport(all.zoom < ZOOM.legible && centre ? closeUp(centre) : all);
  });
  const follow = useEffectEvent(() => {
    if (!selected || !frame.current) return;
    const { x, y, zoom } = flow.getViewport();
    if (zoom < ZOOM.legible) return void flow.setViewport(closeUp(selected));
    const { width, height } = frame.current.getBoundingClientRect();
    const [left, top] = [selected.x * zoom + x, selected.y * zoom + y];
    const shift = { x: nudge(left, left + CARD.width * zoom, width), y: nudge(top, top + CARD.height * zoom, height) };
    if (shift.x || shift.y) void flow.setViewport({ x: x + shift.x, y: y + shift.y, zoom });
  });
  const resized = useEffectEvent(() =>
    selected && (steered.current || whole().zoom < ZOOM.comfortable) ? follow() : overview(),
  );

  const ready = flow.viewportInitialized;
  useEffect(() => {
    steered.current = false;
  }, [layout.arranged]);
  useEffect(() => {
    if (ready) overview();
  }, [ready, layout.arranged, layout.positions.size]);
  useEffect(() => follow(), [selected]);
  useEffect(() => {
    const observer = new ResizeObserver(() => frame.current && resized());
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, [frame]);

  return {
    steer,
    fit: () => {
      const all = whole();
      steered.current = all.zoom < ZOOM.legible;
      void flow.setViewport(all);
    },
    zoom: (factor: number) => {
      steer();
      void flow.zoomTo(flow.getZoom() * factor);
    },
  };
}
