"""Sharing the growth of one tree among threads. Nothing here changes which tree grows.

team      `in_parallel`, which runs a step of the loop in parts
rows      parting a node's rows, a share on each thread
subtrees  growing whole subtrees on each thread, once the nodes are small
"""
