// The push constants of the encoder's passes over tiles.

layout(push_constant, std430) uniform TilePass {
    Plan plan;
    Tiles tiles;
    Words coefficients;
    TileStatsArray stats;
    Words frame;
    // In PyroWave's syntax: for each tile, the index in this array of its quantiser at frame step 0.
    Words2 stepTable;
    // One rung at `fixedStep` for a constant quality, or all of the totals's ladder.
    uint rungs;
    uint fixedStep;
    // What the survey aims at: the bytes for all records, the most of them for exact blocks, and the
    // step beyond which tiles give way to offered blocks.
    uint budget;
    uint blockRoom;
    uint ampleStep;
    uint unused;
};
