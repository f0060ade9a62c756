// Follows a kernel's source. OpenCL declares local memory only here.
__kernel __attribute__((reqd_work_group_size(GROUP_THREADS, 1, 1))) void entry(
    const Arguments arguments, const Origin origin, GLOBAL const uchar* restrict source,
    GLOBAL const uchar* restrict weights, GLOBAL const uchar* restrict table,
    GLOBAL const Filter* restrict filters, GLOBAL uchar* restrict target) {
  LOCAL Shared shared __attribute__((aligned(32)));
  const Operands operands = {(GLOBAL const Element*)(source + origin.source), weights, table,
                             filters, (GLOBAL Element*)(target + origin.target)};
  run(&arguments, operands, &shared);
}
