import { piecesOf } from '../format/long_names';
import './long_name.css';

const PLAIN_MAX = 20;
const UNCUT_MAX = 5;
/** So much sooner does a shared piece shrink, the longest first, that the others lose no fraction of a pixel. */
const YIELDING = 1e5;

/** A name that shrinks to the width it is given, and keeps what tells it from the names that it is `among`. */
export function LongName({ name, among = [] }: { name: string; among?: readonly string[] }) {
    if (name.length <= PLAIN_MAX) return <>{name}</>;
    /* The pieces are drawn by the style sheet, so that the name is copied, found and read aloud in one piece. */
    return (
        <span class="long-name" title={name}>
            {piecesOf(name, among).map(({ text, tells }) => (
                <span
                    aria-hidden="true"
                    class={text.length <= UNCUT_MAX ? 'short' : undefined}
                    style={{ flexShrink: tells ? 1 : YIELDING * text.length ** 2 }}
                    data-text={text}
                />
            ))}
            <span class="whole">{name}</span>
        </span>
    );
}
