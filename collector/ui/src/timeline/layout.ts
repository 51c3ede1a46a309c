/* Where each band and strip lies, from the top. */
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
