"""Retrieval scores: CMC, mAP and mINP under the protocol of each data set."""
