import { SELECTORS } from "./selectors";

export function SelectorHelp() {
  return (
    <dl className="selectors card padded">
      {Object.entries(SELECTORS).map(([kind, [example, meaning]]) => (
        <div key={kind}>
          <dt className="mono">{`${kind}:${example}`}</dt>
          <dd className="muted small">{meaning}</dd>
        </div>
      ))}
    </dl>
  );
}
