/* Where each band and strip lies, from the top. */
import type { Place } from '../state/place';
import { firstAbove } from './indexes';
import type { Band, Strip } from './strips';

const HEADING_HEIGHT = 26;
const PADDING = 4;

export interface PlacedBand {
    band: Band;
    top: number;
    height: number;
    folded: boolean;
}

/** `key` names the strip in the address. */
export interface PlacedStrip {
    strip: Strip;
    top: number;
    key: string;
}

export interface Layout {
    bands: PlacedBand[];
    strips: PlacedStrip[];
    height: number;
}

/** `toggled` has the positions of the bands that the reader has folded or unfolded. */
export function layOutBands(bands: Band[], toggled: Set<string>): Layout {
    const layout: Layout = { bands: [], strips: [], height: 0 };
    bands.forEach((band, position) => {
        const top = layout.height;
        const folded = Boolean(band.folded) !== toggled.has(String(position));
        layout.height += band.strips.length ? PADDING : HEADING_HEIGHT - PADDING;
        band.strips.slice(0, folded ? 1 : undefined).forEach((strip, row) => {
            layout.strips.push({ strip, top: layout.height, key: `${position}.${row}` });
            layout.height += strip.height;
        });
        layout.height += PADDING;
        layout.bands.push({ band, top, height: layout.height - top, folded });
    });
    return layout;
}

interface Sought {
    start: number;
    length: number;
    kind?: string;
    name?: string;
}

/** The address that selects such an item, and unfolds its band. Empty if there is none. */
export function placeOfItem(bands: Band[], fold: string | undefined, { start, length, kind, name }: Sought): Place {
    const toggled = new Set(fold?.split('.'));
    for (const [position, band] of bands.entries()) {
        if (kind && band.kind !== kind) continue;
        for (const [row, { items, starts }] of band.strips.entries()) {
            for (let at = firstAbove(starts, start - 1); starts[at] === start; at++) {
                const item = items[at]!;
                if ((item.value ?? item.end - start) !== length || (name && item.name !== name)) continue;
                if (row && band.folded) toggled.add(String(position));
                else if (row) toggled.delete(String(position));
                return { item: `${position}.${row}-${at}`, fold: [...toggled].join('.') };
            }
        }
    }
    return {};
}
