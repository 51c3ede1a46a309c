/* Cohorts keep only the samples inside slow render frames or chosen spans. */
import { IconButton } from './icon';
import { change, usePlace, type Place } from '../state/place';

const NAMES = ['cohort', 'span', 'span_min', 'span_max', 'outside'];

export const cohortOf = (place: Place): Place => Object.fromEntries(NAMES.map(name => [name, place[name]]));
export const hasCohort = (place: Place): boolean => NAMES.some(name => place[name]);
export const NO_COHORT = cohortOf({});

export function CohortChip() {
    const place = usePlace();
    if (!hasCohort(place)) return null;
    const { cohort, span, span_min: least, span_max: most, outside } = place;
    const frames = cohort && `render frames ${cohort.replace('_', ' ')}`;
    const spans = (span ?? least ?? most) && [
        span ? `“${span}” spans` : 'spans',
        least && `of at least ${least}`,
        most && `of at most ${most}`,
    ];
    return (
        <span class="chip cohort">
            <span>
                {outside ? 'Outside' : 'Inside'}{' '}
                {[frames, frames && spans && 'and', spans].flat().filter(Boolean).join(' ')}
            </span>
            <IconButton icon="close" title="Use all samples" onClick={() => change(NO_COHORT)} />
        </span>
    );
}
