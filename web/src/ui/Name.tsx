const SHORT = 20;
const TAIL = 7;

/** A name on one line. A long one loses its middle, since names that start alike tend to differ at the end. */
export function Name({ text }: { text: string }) {
  const letters = [...text];
  if (letters.length <= SHORT || text.includes(" ")) return <span className="clip">{text}</span>;
  return (
    <span className="name" role="img" aria-label={text}>
      <span className="clip">{letters.slice(0, -TAIL).join("")}</span>
      <span>{letters.slice(-TAIL).join("")}</span>
    </span>
  );
}
