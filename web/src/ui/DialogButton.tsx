import { useState, type ComponentProps, type ReactNode } from "react";

type Props = ComponentProps<"button"> & { opens: (close: () => void) => ReactNode };

/** A button and the dialog that it opens. */
export function DialogButton({ opens, className = "button", ...rest }: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={className} onClick={() => setOpen(true)} {...rest} />
      {open && opens(() => setOpen(false))}
    </>
  );
}
