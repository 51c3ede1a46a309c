import type { Series } from '../../api/replies';
import { extentOf, sampleFormat, type Line } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';

interface Props {
    label: string;
    reply: Series;
    lines: Line[];
    /** As it was asked for. A brush keeps it, since a short range may hold no upload to tell the usual one from. */
    type: string | undefined;
    onPick?: (line: Line) => void;
}

export function SampleChart({ reply, type, ...props }: Props) {
    return (
        <TimeChart
            {...props}
            extent={extentOf(reply, props.lines)}
            format={sampleFormat(reply)}
            why={type}
            keep={{ type }}
        />
    );
}
