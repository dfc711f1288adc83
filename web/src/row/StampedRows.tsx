export const StampedRows = (_: { record: unknown; cursor: string | null }) => null;
