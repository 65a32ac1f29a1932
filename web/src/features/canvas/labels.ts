/** Places each line's label where it overlaps nothing. Reserving room in the layout would double its height. */
import { CARD, type Point, type Route, type Size } from "./geometry";

type Box = Point & Size;

const LETTER = { width: 6.2, height: 11 };

function collide(a: Box, b: Box): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/** The height of the band above a card in which its flags and its host appear. */
const FLAGS = 14;

/** Returns the places for a label: the middle of each segment, longest first, and then just below the line's top. */
function places(points: Point[]): Point[] {
  const top = points.reduce((highest, point) => (point.y < highest.y ? point : highest), points[0] ?? { x: 0, y: 0 });
  const middles = points
    .slice(1)
    .map((to, index) => {
      const from = points[index] ?? to;
      return { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2, length: Math.hypot(to.x - from.x, to.y - from.y) };
    })
    .sort((a, b) => b.length - a.length);
  return [...middles, { x: top.x, y: top.y + LETTER.height / 2 + 1 }];
}

export function labelled(lines: { id: string; text: string; points: Point[] }[], cards: Point[]): Map<string, Route> {
  const taken: Box[] = cards.map((card) => ({
    x: card.x,
    y: card.y - FLAGS,
    width: CARD.width,
    height: CARD.height + FLAGS,
  }));
  const routes = new Map<string, Route>();
  for (const { id, text, points } of lines) {
    const size = { width: text.length * LETTER.width, height: LETTER.height };
    const boxAt = ({ x, y }: Point) => ({ x: x - size.width / 2, y: y - size.height / 2, ...size });
    const spots = places(points);
    const clear = spots.find((spot) => !taken.some((box) => collide(box, boxAt(spot))));
    if (clear) taken.push(boxAt(clear));
    routes.set(id, { points, label: clear ?? spots[0] ?? { x: 0, y: 0 }, crowded: !clear });
  }
  return routes;
}
