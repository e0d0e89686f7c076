kernel void count(global uint *counter) { atomic_inc(counter); }
