import { Search } from "lucide-react";
import { useLocation } from "wouter";
import { MatchingCases } from "@/features/cases/RelatedCases";
import { Overview } from "@/features/overview/Overview";
import { visible } from "@/lib/text";
import { useUrlState } from "@/lib/useUrlState";
import { Disclosure } from "@/ui/Disclosure";
import { Form } from "@/ui/form";
import { WindowTitle } from "@/ui/Page";
import { SEARCH, searchLink } from "./params";
import { Results } from "./Results";
import "./search.css";
import { SelectorHelp } from "./SelectorHelp";
import { selectorValue } from "./selectors";

/** The first page: the search box, above its results or else the overview. */
export function SearchPage() {
  const [{ q }] = useUrlState(SEARCH);
  const [, navigate] = useLocation();
  return (
    <div className="page">
      <div className="stack tight">
        <Form
          key={q}
          role="search"
          aria-label="Search every host"
          className="big-search"
          onSubmit={(field) => navigate(searchLink(field("q")))}
        >
          <Search />
          <input
            name="q"
            aria-label="Search every host"
            defaultValue={q}
            placeholder="A name, path, address, hash, user or selector"
            autoComplete="off"
            spellCheck={false}
          />
          <button className="button primary">Search</button>
        </Form>
        <Disclosure summary="Selectors, for an exact match">
          <SelectorHelp />
        </Disclosure>
      </div>
      {q ? (
        <>
          <WindowTitle>{visible(q)}</WindowTitle>
          <h1 className="screen-reader">Search results</h1>
          <MatchingCases q={selectorValue(q) || q} />
          <Results q={q} />
        </>
      ) : (
        <Overview />
      )}
    </div>
  );
}
