import { useEffect, useEffectEvent, useState, type RefObject } from "react";
import { arrange, type Arrangement } from "./arrange";
import { directRoute, type Point, type Route } from "./geometry";
import type { Figure, CanvasLink } from "./links";
import { place } from "./place";

export interface Layout {
  arranged: Arrangement;
  /** The lines for which the routes were found. */
  links: Map<string, CanvasLink>;
  /** Also holds nodes that were added or dragged since, and hidden ones, which return to their old place. */
  positions: Map<string, Point>;
}

/** Returns the size of the frame without the camera's margins. */
function roomIn({ clientWidth, clientHeight }: HTMLElement) {
  return { width: clientWidth - 46, height: clientHeight - 24 };
}

/** Arranges the graph once, and again only on `tidy`. */
export function useLayout(figure: Figure, frame: RefObject<HTMLElement | null>) {
  const [layout, setLayout] = useState<Layout>();
  const [error, setError] = useState<unknown>();
  const [round, setRound] = useState(0);

  const arrangeNow = useEffectEvent(async (signal: AbortSignal) => {
    const arranged = await arrange(figure, roomIn(frame.current!), signal);
    return { arranged, links: new Map(figure.links.map((link) => [link.id, link])), positions: arranged.positions };
  });
  useEffect(() => {
    const controller = new AbortController();
    arrangeNow(controller.signal).then(setLayout, setError);
    return () => controller.abort();
  }, [round]);

  const positions = layout && place(layout.positions, figure, layout.arranged.axis);
  if (layout && positions && positions !== layout.positions) setLayout({ ...layout, positions });

  return {
    layout,
    error,
    tidy: () => setRound(round + 1),
    move: (id: string, to: Point) =>
      setLayout((old) => old && { ...old, positions: new Map(old.positions).set(id, to) }),
  };
}

/** Returns the layout's route for a line, or a direct one if the line is new or an end has moved. */
export function routeFor({ arranged, links, positions }: Layout, link: CanvasLink): Route | undefined {
  const [source, target] = [positions.get(link.source), positions.get(link.target)];
  if (!source || !target) return undefined;
  const unmoved = source === arranged.positions.get(link.source) && target === arranged.positions.get(link.target);
  const same = unmoved && links.get(link.id)?.source === link.source;
  return same ? arranged.routes.get(link.id) : directRoute(source, target, arranged.axis);
}
