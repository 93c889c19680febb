"""Matrix products in 16-bit integers, for x86 processors without bfloat16.

One instruction multiplies twice as many 16-bit integers as float32 values. Each row of both matrices is scaled to a
Euclidean norm just under 2^15 and rounded. By Cauchy-Schwarz, no dot product can then overflow 32 bits, so the sums are
exact. The relative error is about 0.0004 for rows of 1,000 values, well below bfloat16's, with no calibration.
"""
