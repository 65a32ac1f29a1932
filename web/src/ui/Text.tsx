import { splitEscapes } from "@/lib/text";

/** Shows untrusted text. Deceptive characters appear as escapes, and its direction cannot affect the page. */
export function Text({ children, className }: { children: string | null | undefined; className?: string }) {
  return (
    <bdi dir="ltr" className={className}>
      {splitEscapes(children ?? "").map((part, index) =>
        index % 2 ? (
          <span key={index} className="escape">
            {part}
          </span>
        ) : (
          part
        ),
      )}
    </bdi>
  );
}

/** Like `Text`, but keeps line breaks. */
export function Prose({ children }: { children: string }) {
  return (
    <span className="prose">
      {children.split(/\r?\n/).map((line, index) => (
        <Text key={index} className="line">
          {line}
        </Text>
      ))}
    </span>
  );
}

/** Like `Text`, for a sentence that quotes commands between backticks. */
export function Quoting({ children }: { children: string }) {
  // A command that holds backticks of its own is shown as it is, since they must not vanish.
  const parts = children.split(/(?<=^| )`([^`]+)`(?=[ .,:;]|$)/);
  if (parts.some((part) => part.includes("`"))) return <Text>{children}</Text>;
  return parts.map((part, index) => (
    <Text key={index} className={index % 2 ? "quoted mono" : undefined}>
      {part}
    </Text>
  ));
}
