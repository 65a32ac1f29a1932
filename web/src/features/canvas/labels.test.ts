import { expect, test } from "vitest";
import { labelled } from "./labels";

const down = (x: number) => [
  { x, y: 0 },
  { x, y: 30 },
];

test("a label takes another piece of its line when one is taken, and gives way when all are", () => {
  const routes = labelled(
    [
      { id: "first", text: "read", points: down(0) },
      { id: "bent", text: "read", points: [...down(5), { x: 5, y: 50 }] },
      { id: "squeezed", text: "read", points: down(10) },
    ],
    [],
  );
  expect([...routes.values()]).toMatchObject([
    { label: { y: 15 }, crowded: false },
    { label: { y: 40 }, crowded: false },
    { crowded: true },
  ]);
});

test("a label keeps clear of the flags above a card", () => {
  const [route] = labelled([{ id: "short", text: "read", points: down(50) }], [{ x: 0, y: 30 }]).values();
  expect(route).toMatchObject({ label: { y: 6.5 }, crowded: false });
});
