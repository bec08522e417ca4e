from certify.options import ReadOptions as ReadOptions
