description: A target of weight 0 gets no traffic even when it is the only ready one.
