import { api } from "@/api/client";
import { countOf } from "@/features/nodes/describe";
import type { Direction } from "@/features/trace/params";
import type { Workbench } from "@/features/trace/useWorkbench";
import { Disclosure } from "@/ui/Disclosure";
import { ErrorNotice } from "@/ui/states";
import { Time } from "@/ui/Time";
import { Candidates } from "./Candidates";

/** Shows a node's direct causes or effects as counts, each of which expands into a list. */
export function Neighbours({ workbench, of, way }: { workbench: Workbench; of: string; way: Direction }) {
  const at = workbench.boundOf(of, way);
  const { data, error } = api.useQuery("get", "/api/v1/hop/{direction}/counts", {
    params: { path: { direction: way }, query: { select: `id:${of}`, at } },
  });
  const title = way === "backward" ? "Direct causes" : "Direct effects";
  return (
    <section className="block snug" aria-label={title}>
      <div className="row">
        <h3 className="eyebrow grow">{title}</h3>
        {at && (
          <span className="muted small">
            {way === "backward" ? "until" : "since"} <Time value={at} clockOnly />
          </span>
        )}
      </div>
      <ErrorNotice error={error} />
      {data?.counts.length === 0 && <p className="muted small">None recorded.</p>}
      {data?.counts.map(({ op, kind, count }) => (
        <Disclosure
          key={op + kind}
          summary={
            <>
              <span className="grow">{op}</span>{" "}
              <span className="muted">
                {data.partial && "at least "}
                {countOf(kind, count)}
              </span>
            </>
          }
        >
          <Candidates workbench={workbench} page={{ ask: "hop", of, way, op, kind, at }} />
        </Disclosure>
      ))}
    </section>
  );
}
