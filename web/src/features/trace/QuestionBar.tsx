import { Link2, SlidersHorizontal, Terminal, X } from "lucide-react";
import { useState, type Ref } from "react";
import { Link } from "wouter";
import type { TraceView } from "@/api/schema";
import { searchLink } from "@/features/search/params";
import { useZone } from "@/lib/preferences";
import { plural, visible } from "@/lib/text";
import { formatTime, parseTime, type Zone } from "@/lib/time";
import { copy } from "@/ui/copy";
import { IconButton } from "@/ui/IconButton";
import { WindowTitle } from "@/ui/Page";
import { SegmentedControl } from "@/ui/Tabs";
import { Text } from "@/ui/Text";
import { FilterDialog } from "./FilterDialog";
import type { Question } from "./params";
import { curlCommand, titleOf, useAsk } from "./question";
import "./trace.css";

/** Returns a label for each active filter, with the change that removes it. */
function limitsOf(question: Question, zone: Zone): [string, Partial<Question>][] {
  const time = (text: string) => (parseTime(text, "utc") ? formatTime(text, zone) : text);
  const { host, depth, exclude } = question;
  return [
    ...(["at", "since", "until"] as const).flatMap((name) =>
      question[name] ? [[`${name} ${time(question[name])}`, { [name]: undefined }]] : [],
    ),
    ...(host ? [[`on ${host}`, { host: undefined }]] : []),
    ...(depth === undefined ? [] : [[`within ${plural(depth, "hop")}`, { depth: undefined }]]),
    ...exclude.map((pattern) => [`not ${pattern}`, { exclude: exclude.filter((other) => other !== pattern) }]),
  ] as [string, Partial<Question>][];
}

interface Props {
  question: Question;
  trace: TraceView | undefined;
  slotRef: Ref<HTMLDivElement>;
}

export function QuestionBar({ question, trace, slotRef }: Props) {
  const ask = useAsk();
  const [zone] = useZone();
  const [filtering, setFiltering] = useState(false);
  const startCount = trace?.starts?.length ?? 0;
  const [asks, name] = titleOf(question, trace);
  return (
    <div className="workbench-bar">
      <WindowTitle>{visible(`${asks} ${name}`)}</WindowTitle>
      <SegmentedControl
        label="Direction"
        options={{ backward: "Backward", forward: "Forward" }}
        value={question.direction}
        onChange={(direction) => ask({ direction })}
      />
      <h1 className="clip">
        <span className="muted">{asks}</span> <Text>{name}</Text>
      </h1>
      <div className="row wrap grow">
        {Boolean(trace?.other_matches) && (
          <Link className="small nowrap" href={searchLink(question.select ?? "")}>
            {plural(trace?.other_matches ?? 0, "other match", "other matches")}
          </Link>
        )}
        {Boolean(trace?.other_matches) && (
          <button className="link small nowrap" onClick={() => ask({ starts: "every" })}>
            Trace from all
          </button>
        )}
        {startCount > 1 && (
          <span className="small nowrap">
            <span className="muted">From {plural(startCount, "match", "matches")}.</span>{" "}
            <button className="link" onClick={() => ask({ starts: "last" })}>
              Only the last
            </button>
          </span>
        )}
        {limitsOf(question, zone).map(([words, lift]) => (
          <button
            key={words}
            className="chip"
            aria-label={visible(`Remove the limit: ${words}`)}
            onClick={() => ask(lift)}
          >
            <Text className="clip">{words}</Text>
            <X />
          </button>
        ))}
      </div>
      <SegmentedControl
        label="Detail"
        options={{ story: "Story", all: "Everything" }}
        value={question.all ? "all" : "story"}
        onChange={(detail) => ask({ all: detail === "all" })}
      />
      <button className="button" onClick={() => setFiltering(true)}>
        <SlidersHorizontal /> Filters
      </button>
      <IconButton icon={Link2} label="Copy a link to this view" onClick={() => copy(location.href, "the link")} />
      <IconButton
        icon={Terminal}
        label="Copy as API call"
        onClick={() => copy(curlCommand(question), "the API call")}
      />
      <div ref={slotRef} className="row end slot" />
      {filtering && <FilterDialog question={question} ask={ask} onClose={() => setFiltering(false)} />}
    </div>
  );
}
