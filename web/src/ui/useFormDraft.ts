import { useCallback, type FormEvent } from "react";
import { useDraftStore } from "@/lib/drafts";

type TextField = HTMLInputElement | HTMLTextAreaElement;

function isTextField(element: unknown): element is TextField {
  const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  return isField && Boolean(element.name) && ["text", "textarea", "number"].includes(element.type);
}

/** Keeps what is typed into a form's uncontrolled text fields as a draft. Spread `props` on the form. */
export function useFormDraft(name: string) {
  const store = useDraftStore<Record<string, string>>(name);
  const restore = useCallback(
    (form: HTMLFormElement | null) => {
      for (const [field, text] of Object.entries(store.read() ?? {})) {
        const element = form?.elements.namedItem(field);
        if (isTextField(element)) element.value = text;
      }
    },
    [store],
  );
  const remember = ({ target }: FormEvent) => {
    if (isTextField(target)) store.write({ ...store.read(), [target.name]: target.value });
  };
  return {
    props: { ref: restore, onInput: remember },
    discard: () => store.write(undefined),
    /** Takes the text that was saved out of the form, and leaves what was typed after it. */
    clearSent: (form: HTMLFormElement, sent: (name: string) => string) => {
      const fields = [...form.elements].filter(isTextField);
      for (const field of fields) {
        if (field.value.startsWith(sent(field.name))) field.value = field.value.slice(sent(field.name).length);
      }
      const rest = fields.filter((field) => field.value).map((field) => [field.name, field.value] as const);
      store.write(rest.length ? Object.fromEntries(rest) : undefined);
    },
  };
}
