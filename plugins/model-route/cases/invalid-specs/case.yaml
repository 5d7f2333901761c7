description: Each invalid spec names its field and gets no VirtualService.
