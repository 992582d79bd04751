// What the payload of an exact block is relative to: `Coding` in syntax/record.rs.

const uint CODED_ALONE = 0;
const uint PARTIAL = 1;
const uint DIFFERENCE = 2;
