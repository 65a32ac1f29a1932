import { expect, test } from "vitest";
import { testGraph } from "@/features/trace/testGraph";
import { processTree } from "./tree";

const outline = (...flows: string[]) =>
  processTree(testGraph("sh", ...flows)).map(({ node, depth }) => " ".repeat(depth) + node.name);

test("children follow their parent in time order, and a program file is no parent", () => {
  const flows = ["sh fork a", "sh fork b", "a exec curl", "curl.bin exec curl", "cron write x.txt"];
  expect(outline(...flows)).toEqual(["sh", " a", "  curl", " b", "cron"]);
});

test("a cycle loses no process", () => {
  expect(outline("sh fork make", "make fork sh")).toEqual(["sh", " make"]);
});
