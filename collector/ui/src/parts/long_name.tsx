import { piecesOf, type Piece } from '../format/long_names';
import './long_name.css';

const PLAIN_MAX = 20;
const UNCUT_MAX = 2;
/** So much sooner does a shared piece shrink, the longest first, that the others lose no fraction of a pixel. */
const YIELDING = 1e5;

function styleOf({ text, worth }: Piece) {
    if (worth === 2 || text.length <= UNCUT_MAX) return { flexShrink: 0, minWidth: 0 };
    return { flexShrink: worth ? 1 : YIELDING * text.length ** 2 };
}

/** Text whose qualified names wrap after a dot, and not in the middle of a word. */
export const wrappable = (text: string) =>
    text.split(/(?<=\p{L}\.)(?=\p{L})/u).map((part, position) => (position ? [<wbr />, part] : part));

/** A name that shrinks to the width it is given, and keeps what tells it from the names that it is `among`. */
export function LongName({ name, among = [] }: { name: string; among?: readonly string[] }) {
    if (name.length <= PLAIN_MAX) return <>{name}</>;
    /* The pieces are drawn by the style sheet, so that the name is copied, found and read aloud in one piece. */
    return (
        <span class="long-name" title={name}>
            {piecesOf(name, among).map(piece => (
                <span aria-hidden="true" style={styleOf(piece)} data-text={piece.text} />
            ))}
            <span class="whole">{name}</span>
        </span>
    );
}
