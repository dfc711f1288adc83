export const RowView = (_: { params: URLSearchParams }) => null;
