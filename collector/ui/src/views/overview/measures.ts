/* A service's four figures, as the Overview and the service's own page show them. */
import type { Measure, Service, Services } from '../../api/services';
import type { Line } from '../../charts/lines';
import { bytes, cores, count, percent, type Format } from '../../format/units';
import type { Place } from '../../state/place';

export interface Shown {
    measure: Measure;
    title: string;
    note: string;
    none: string;
    format: Format;
    /** What a brush on its chart asks about. */
    why: string;
    opens: (service: Service) => Place;
}

export const MEASURES: Shown[] = [
    {
        measure: 'cpu',
        title: 'CPU',
        note: 'all instances together',
        none: 'No CPU profiles',
        format: cores,
        why: 'cpu',
        opens: () => ({ view: 'explore', type: 'cpu' }),
    },
    {
        measure: 'memory',
        title: 'Memory',
        note: 'in use',
        none: 'No heap profiles or memory gauges',
        format: bytes,
        why: 'inuse_space',
        opens: ({ memory_source: source }) =>
            source === 'inuse_space' ? { view: 'explore', type: 'inuse_space' } : { view: 'recordings' },
    },
    {
        measure: 'slow',
        title: 'Slow render frames',
        note: 'the share over budget',
        none: 'No render frames',
        format: percent,
        why: 'render_frames:',
        opens: () => ({ view: 'smoothness' }),
    },
    {
        measure: 'crashes',
        title: 'Crashes',
        note: '',
        none: 'No crashes',
        format: count,
        why: 'crashes:',
        opens: () => ({ view: 'crashes' }),
    },
];

export const measureLine = (reply: Services, { name, points }: Service, measure: Measure): Line => ({
    name,
    labels: { service_name: name },
    stepSeconds: reply.step_ns! / 1e9,
    points: points?.[measure] ?? [],
});
