// The parts of OpenCL.std that do more than work on each component.

kernel void vectors(global const short *in, global short *out) {
  short3 three = vload3(1, in);
  vstore3(three.zyx, 1, out);
  short4 low = vload4(0, in), high = vload4(1, in);
  vstore4(shuffle2(low, high, as_ushort4(high)), 2, out);
  vstore4(select(low, high, low), 3, out);
  out[0] = select(in[0], in[1], in[2]);
  out[1] = any(low) + 2 * all(low);
}

kernel void halves(global const float *in, global half *out, global float *back) {
  float3 value = vload3(0, in);
  vstore_half3(value, 0, out);
  vstore_half3_rtz(value, 1, out);
  vstorea_half3_rtp(value, 2, out);
  vstore_half_rtn(value.y, 6, out);
  vstore3(vloada_half3(2, out), 0, back);
  back[3] = vload_half(6, out);
}

kernel void geometry(global const float4 *in, global float4 *out) {
  out[0] = cross(in[0], in[1]);
  out[1] = normalize(in[0]);
  out[2] = (float4)(dot(in[0], in[1]), length(in[0]), distance(in[0], in[1]), length(in[2]));
  out[3] = normalize(in[3]);
}

kernel void two_results(global const double2 *in, global double2 *out, global int2 *integers) {
  out[0] = fract(*in, &out[1]);
  out[2] = modf(*in, &out[3]);
  out[4] = sincos(*in, &out[5]);
  out[6] = frexp(*in, &integers[0]);
  out[7] = remquo(*in, (double2)2, &integers[1]);
  out[8] = lgamma_r(*in, &integers[2]);
}

kernel void greet(void) { printf("item %d of %s\n", (int)get_global_id(0), "three"); }

kernel void formats(void) {
  printf("[%5d|%-5d|%05d|%+d|% d|%.3d|%.0d]", 42, 42, -42, 42, 42, 7, 0);
  printf("[%u|%#x|%#X|%#o|%hhd|%hu|%ld|%lx]", -1, 255, 255, 8, (char)200, (ushort)65535, -5000000000L, 1UL << 40);
  printf("[%f|%.2f|%8.3f|%-+8.1f|%#.0f|%e|%.1E]", 1.5f, 2.675, -3.14159, 2.25, 3.0, 12345.678, 0.00012);
  printf("[%g|%g|%g|%g|%#g|%.3G]", 100000.0, 1000000.0, 0.0001, 0.00001234, 1.5, 1e-10);
  printf("[%a|%.1a|%A|%a|%f|%5F|%05f]", 1.5, 1.03125, 255.0, 0.0, INFINITY, -INFINITY, NAN);
  printf("[%c|%3c|%.2s|%-4s|%%]", 'a', 'b', "xyz", "k");
  printf("[%v4hld|%.1v2hlf|%#v2hhx]", (int4)(1, -2, 3, 4), (float2)(0.5f, 2), (uchar2)(10, 255));
}
