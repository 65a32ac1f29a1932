import { Search } from "lucide-react";
import { useUrlState } from "@/lib/useUrlState";
import { visible } from "@/lib/text";
import { Form } from "@/ui/form";
import { WindowTitle } from "@/ui/Page";
import { SEARCH } from "./params";
import { Results } from "./Results";
import "./search.css";
import { SelectorHelp } from "./SelectorHelp";

export function SearchPage() {
  const [{ q }, set] = useUrlState(SEARCH, { undoable: true });
  return (
    <div className="page search-page">
      <WindowTitle>{q ? visible(q) : "Investigate"}</WindowTitle>
      <div className={q ? "screen-reader" : "hero"}>
        <h1>How did it get here, and what did it touch?</h1>
        <p className="muted">Find a file, program or address on any host, then trace it either way.</p>
      </div>
      <Form
        key={q}
        role="search"
        aria-label="Search every host"
        className="big-search"
        onSubmit={(field) => set({ q: field("q").trim() })}
      >
        <Search />
        <input
          name="q"
          aria-label="Search every host"
          defaultValue={q}
          placeholder="A name, path, address, hash or selector"
          autoFocus={!q}
          autoComplete="off"
          spellCheck={false}
        />
        <button className="button primary">Search</button>
      </Form>
      {q ? <Results q={q} /> : <SelectorHelp />}
    </div>
  );
}
