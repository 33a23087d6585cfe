import { dateIn } from "./time";

/** Today's date in a zone. */
export const today = (zone?: string | null) => dateIn(Date.now(), zone);
