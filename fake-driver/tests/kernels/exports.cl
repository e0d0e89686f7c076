// What imports.cl needs.

uint triple(uint value) { return 3 * value; }
